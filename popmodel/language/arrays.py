"""Indexed variables. Each element is a variable of its own, with a name such as `DADT(1)`."""

from dataclasses import dataclass, field
from itertools import product

from popmodel.language.report import mistake
from popmodel.language.syntax import Node, real

# The only record that can assign each of these.
HOMES = {"DADT": "DES", "A_0": "PK", "MTIME": "PK"}
_BY_COMPARTMENT = ("A", "DADT", "A_0")


def element_name(array: str, *indices: int) -> str:
    return f"{array}({','.join(map(str, indices))})"


@dataclass
class Arrays:
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    compartments: list[str] = field(default_factory=list)

    def owns(self, node: Node) -> bool:
        shape = self.shapes.get(node.parts[0].text) if node.kind == "call" else None
        return shape is not None and len(shape) == len(node.parts) - 1

    def elements(self, array: str) -> list[str]:
        """In the order in which the last index runs fastest."""
        ranges = (range(1, size + 1) for size in self.shapes[array])
        return [element_name(array, *indices) for indices in product(*ranges)]

    def rewrite(self, node: Node) -> Node:
        """The node with a name in place of each element whose indices are constant."""
        if not self.shapes or not node.parts:
            return node
        node = node._replace(parts=tuple(map(self.rewrite, node.parts)))
        if node.kind == "call" and node.parts[0].text in _BY_COMPARTMENT:
            node = node._replace(parts=(node.parts[0], *map(self._numbered, node.parts[1:])))
        if not self.owns(node) or any(index.kind != "NUMBER" for index in node.parts[1:]):
            return node
        array, indices = node.parts[0].text, [real(index) for index in node.parts[1:]]
        for index, size in zip(indices, self.shapes[array], strict=True):
            if not (index.is_integer() and 1 <= index <= size):
                hint = f"the last is {element_name(array, *self.shapes[array])}"
                raise mistake(node.span, f"there is no {node.span.text}", hint)
        return Node("NAME", (), element_name(array, *map(int, indices)), node.span)

    def _numbered(self, index: Node) -> Node:
        if index.kind != "NAME" or index.text not in self.compartments:
            return index
        if self.compartments.count(index.text) > 1:
            raise mistake(index.span, f"two compartments are called {index.text}", "use a number")
        return index._replace(kind="NUMBER", text=str(self.compartments.index(index.text) + 1))
