"""A lift as the text of `$STATES`, `$INITIAL`, `$TRANSITION` and `$EMISSION`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from popmodel.compiler.graph import Node
from popmodel.model.distributions import SIGNATURES
from popmodel.translation.formulas import Spelling, number, plain_leaf
from popmodel.translation.lifting.code import Code
from popmodel.translation.lifting.lift import Chain, Density, Lift
from popmodel.translation.lifting.pruning import Pruning
from popmodel.translation.names import Names, is_legal
from popmodel.translation.terms import Leaf, bare
from popmodel.translation.writer import Held, Writer


class Records:
    def __init__(self, code: Code, lift: Lift, pruning: Pruning) -> None:
        self._lift, inputs = lift, code.model.data.inputs or ()
        self._synonyms = {item.name: item.synonym for item in inputs if item.name == "DV"}
        columns = {
            *code.dataset.columns,
            *(x for item in inputs for x in (item.name, item.synonym)),
        }
        self.states = _state_names(lift.chain, columns | pruning.remaining_names())
        names = Names({*code.values, *columns, *self.states})
        self._writer = Writer(Spelling(self._leaf, nonmem=False), names)
        for node, name in code.holders(lift.rows).items():
            if name not in pruning.gone and name != "Y":
                self._writer.held[node] = Held(code.terms.leaf("own", name))

    def text(self) -> list[str]:
        chain = self._lift.chain
        return [*(self._chain(chain) if chain else ()), "", "$EMISSION", *self._emission()]

    def _leaf(self, leaf: Leaf) -> str:
        name = self._synonyms.get(leaf.key) or leaf.key
        if leaf.kind in ("previous", "variable"):
            return f"PREVIOUS({name}, FIRST=0)"
        return name if leaf.kind == "column" else plain_leaf(leaf)

    def _chain(self, chain: Chain) -> Iterator[str]:
        numbered = self.states[0].isdigit()
        yield from ("", f"$STATES {len(self.states) if numbered else ' '.join(self.states)}", "")
        start = "" if chain.at is None else f" AT={number(chain.at)}"
        if isinstance(chain.initial, str):
            yield f"$INITIAL {chain.initial}{start}"
        else:
            yield from (f"$INITIAL{start}", *self._initial(chain.initial))
        for source, row in zip(self.states, chain.moves, strict=True):
            self._writer.suffix = source
            for target, value in zip(self.states, row, strict=True):
                if source != target and bare(value).constant != 0:
                    self._writer.say(f"{source} -> {target} = {self._formula(value)}")
        yield from ("", f"$TRANSITION {chain.options}", *self._writer.take())

    def _initial(self, shares: Sequence[Node]) -> list[str]:
        """The first state that is left out takes what remains, and any others nothing."""
        possible = [k for k, share in enumerate(shares) if bare(share).constant != 0]
        self._writer.suffix = "FIRST"
        for k in possible if len(possible) == 1 else range(possible[-1]):
            self._writer.say(f"{self.states[k]} = {self._formula(shares[k])}")
        return self._writer.take()

    def _emission(self) -> list[str]:
        users = defaultdict(list)
        for state, selector, density in self._lift.emissions:
            self._writer.suffix = self.states[state] if self._lift.chain else ""
            targets = [self._formula(column) + selector for column in density.columns]
            users[f"{_listed(targets)} ~ {self._distribution(density)}"].append(self.states[state])
        for text, states in users.items():
            self._writer.say(
                text if len(states) == len(self.states) else f"{', '.join(states)}: {text}"
            )
        return self._writer.take()

    def _distribution(self, density: Density) -> str:
        parts = []
        for key, values in density.arguments.items():
            texts = ["." if value is None else self._formula(value) for value in values]
            if density.name == "CATEGORICAL":
                parts += texts
            else:
                label = "" if key in SIGNATURES[density.name].positional else f"{key}="
                parts.append(label + _listed(texts))
        parts += [f"FROM={density.first_level}"] * (density.first_level != 1)
        return f"{density.name}({', '.join(parts)})" if parts else density.name

    def _formula(self, node: Node) -> str:
        """A variable that only stood for the result needs no successor."""
        while node.op == "name" and node not in self._writer.held and node.args[0].op != "select":
            node = node.args[0]
        return self._writer.formula(node)


def _listed(texts: Sequence[str]) -> str:
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def _state_names(chain: Chain | None, taken: set[str]) -> list[str]:
    if chain and chain.names and all(is_legal(x) and x not in {*taken, "T"} for x in chain.names):
        return list(chain.names)
    return [str(k) for k in range(1, len(chain.moves) + 1 if chain else 2)]
