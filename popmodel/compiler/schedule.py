"""When each node is computed, and where it waits for those that read it later.

A node belongs to the outermost stage that it can live in. Within a stage it comes before the
rows, in the forward sweep over them, between the sweeps, in the backward sweep, or after it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from textwrap import indent
from typing import Literal, NamedTuple, TypeAlias

from popmodel.compiler.compartments import ROW_ITEMS
from popmodel.compiler.graph import (
    DRAWS,
    PARAMETERS,
    REDUCTIONS,
    ROWS,
    SUBJECTS,
    Node,
    ancestors,
    combine,
    sources,
)
from popmodel.compiler.loops import Loop
from popmodel.runtime.cache import source_digest
from popmodel.runtime.kernel import DATA, LANES, POPULATION, SUBJECT
from popmodel.runtime.lanes import WIDTH
from popmodel.runtime.system import Layout, layout, workspace_size

BEFORE, FORWARD, BETWEEN, BACKWARD, AFTER = PHASES = range(5)
INPUTS = ("constant", "parameter", "covariate", "column", "eta")
_GENERATORS = ("popmodel.compiler.machine", "popmodel.runtime.dosing")  # And what they import.
_DEEPEST_BRANCH = 40  # Below that, both arms are computed.
_STAGE_NAMES = ("data", "population", "subject", "lanes")
_PHASE_NAMES = ("before the rows", "each row", "between sweeps", "each row, backward", "at the end")


class Fork(NamedTuple):
    """Selects that share a condition and a depth cannot need each other, so they branch once."""

    condition: Node
    depth: int


# The arms, outermost first, that hold a node: it is computed only when all of them are taken.
Region: TypeAlias = tuple[tuple[Fork, bool], ...]


@dataclass(frozen=True)
class Program:
    results: Sequence[Node]  # For each subject and draw.
    table: Sequence[Node]  # For each row, summed over the draws.
    parameters: int
    width: int = 1
    # The lanes are one point and its close neighbours: the first decides every comparison, and
    # the table has a column for each lane.
    led: bool = False


class Place(NamedTuple):
    stage: int
    phase: int


class Slot(NamedTuple):
    area: Literal["shared", "rows", "fixed", "row_scratch"]
    offset: int


class Workspace(NamedTuple):
    """An `advance` node's memory, and the programs that the event loop calls back."""

    slot: Slot
    at: Layout
    callbacks: list["Schedule"]


class Schedule:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.nodes = ancestors([*program.results, *program.table])
        self.varies = _variation(self.nodes)
        self.places = self._places()
        self.sizes: dict[str, int] = defaultdict(int, shared=program.parameters)
        self.slots: dict[Node, Slot] = {}
        self.columns: list[Hashable] = []
        for node in self.nodes:
            if node.op in ("column", "covariate"):
                self.columns.append(node.data)
                self.slots[node] = self._claim("rows", 1)
        # Where a variable without a first value finds what the subject before left in it.
        self.leftovers = {
            node: self._claim("shared", 1)
            for node in self.nodes
            if node.op == "carry" and node.graph.carries[node].first is None
        }
        self._store()
        self.systems = {node: self._system(node) for node in self.nodes if node.op == "advance"}
        self.forks, depths = self._forks()
        self.blocks = self._blocks(depths)

    def sweep(self, node: Node) -> Place:
        """The sweep that updates a carry or adds to a total."""
        stage, phase = self.places[node]
        return Place(stage, phase - (node.op in REDUCTIONS))

    def table_phase(self, node: Node) -> int:
        return FORWARD if self.places[node].phase <= FORWARD else BACKWARD

    def _places(self) -> dict[Node, Place]:
        sweeps: dict[Node, int] = {}  # How many sweeps must have ended before it is known.
        for node in self.nodes:
            carry = node.graph.carries.get(node)
            ended = max((sweeps[arg] for arg in node.args), default=bool(carry and carry.backward))
            sweeps[node] = ended + (node.op in REDUCTIONS)
        return {
            node: Place(_stage(varies), 2 * sweeps[node] + bool(varies & ROWS))
            for node, varies in self.varies.items()
        }

    def _reads(self) -> Iterator[tuple[Node, Place, Node | None]]:
        """Each read of a node: where it happens, and the node that it serves, if any."""
        for node in self.nodes:
            where = self.sweep(node) if node.op in REDUCTIONS else self.places[node]
            for source in sources(node):
                yield source, where, None if node.op in ("carry", *REDUCTIONS) else node
        for node in self.program.results:
            yield node, Place(LANES, AFTER), None
        for node in self.program.table:
            yield node, Place(LANES, self.table_phase(node)), None

    def _store(self) -> None:
        for node, reader, _ in self._reads():
            stage, phase = self.places[node]
            on_rows = bool(phase % 2)
            waits = stage != reader.stage or (on_rows and phase != reader.phase)
            if waits and node not in self.slots and node.op not in INPUTS:
                size = self.program.width if stage == LANES else 1
                if stage in (DATA, POPULATION):
                    self.slots[node] = self._claim("rows" if stage == DATA else "shared", size)
                else:
                    self.slots[node] = self._claim("row_scratch" if on_rows else "fixed", size)

    def _claim(self, area: Literal["shared", "rows", "fixed", "row_scratch"], size: int) -> Slot:
        self.sizes[area] += size
        return Slot(area, self.sizes[area] - size)

    def _system(self, node: Node) -> "Workspace":
        equations, program = node.data, self.program
        sizes = equations.compartments, equations.states, equations.model_times
        captured = len(node.args) - len(ROW_ITEMS) - 1 - 3 * sizes[0] - sum(sizes[1:])
        at = layout(*sizes, captured)
        callbacks = [
            Program(nodes, [], 0, WIDTH, program.led)
            for nodes in (equations.function, equations.jacobian)
            if nodes
        ]
        slot = self._claim("fixed", workspace_size(at))
        return Workspace(slot, at, [Schedule(callback) for callback in callbacks])

    def _forks(self) -> tuple[dict[Node, Fork], dict[Node, int]]:
        """The fork of each select that all lanes decide alike, and the most forks before a node."""
        forks, depths = {}, dict[Node, int]()
        for node in self.nodes:
            depths[node] = max((depths[arg] for arg in node.args), default=0)
            if node.op == "select" and (
                self.program.width == 1 or self.program.led or not self.varies[node.args[0]] & DRAWS
            ):
                depths[node] += 1
                forks[node] = Fork(node.args[0], depths[node])
        return forks, depths

    def _blocks(self, depths: dict[Node, int]) -> dict[tuple[Place, Region], list[Node]]:
        """Sinks into an arm whatever only that arm needs."""
        readers = defaultdict(list)
        for node, where, reader in self._reads():
            readers[node].append(reader if where == self.places[node] else None)
        regions: dict[Node, Region] = {}

        def wanted(node: Node, reader: Node | None) -> Region:
            if reader is None or node.op in ("carry", *REDUCTIONS):
                return ()
            in_arm = reader in self.forks and node is not reader.args[0]
            if in_arm and len(regions[reader]) < _DEEPEST_BRANCH:
                return (*regions[reader], (self.forks[reader], node is reader.args[1]))
            return regions[reader]

        for node in reversed(self.nodes):
            regions[node] = _common([wanted(node, reader) for reader in readers[node]])
        blocks = defaultdict(list)
        for node in sorted(self.nodes, key=lambda node: (depths[node], node not in self.forks)):
            if node.op not in INPUTS:
                blocks[self.places[node], regions[node]].append(node)
        return dict(blocks)

    def __str__(self) -> str:
        """A listing that determines the machine code, and so is its key in the cache."""
        names = {node: f"v{k}" for k, node in enumerate(self.nodes)}
        lines = [f"{self.program.width} lanes, {self.program.parameters} parameters"]
        lines += ["led by the first lane"] * self.program.led
        for place in sorted(set(self.places.values())):
            lines.append(f"{_STAGE_NAMES[place.stage]}, {_PHASE_NAMES[place.phase]}:")
            here = [node for node in self.nodes if self.places[node] == place]
            lines += _listing(here, names, "  ")
        for title, nodes in (("results", self.program.results), ("table", self.program.table)):
            lines.append(f"{title}: {' '.join(names[node] for node in nodes)}")
        for node, system in self.systems.items():
            lines.append(f"{names[node]} solves {node.data[:4]} with:")
            lines += (indent(str(callback), "    ") for callback in system.callbacks)
        return "\n".join(lines)

    @cached_property
    def identity(self) -> str:
        listing = "\n".join([str(self), *map(source_digest, _GENERATORS)])
        return hashlib.sha256(listing.encode()).hexdigest()[:32]


def _variation(nodes: Sequence[Node]) -> dict[Node, int]:
    varies = {node: node.varies for node in nodes}
    settled = False
    while not settled:
        settled = True
        for node in nodes:
            found = combine(node.op, (varies[source] for source in sources(node)))
            settled = settled and found == varies[node]
            varies[node] = found
    return varies


def _stage(varies: int) -> int:
    if varies & DRAWS:
        return LANES
    if not varies & SUBJECTS:
        return POPULATION
    return SUBJECT if varies & PARAMETERS else DATA


def _common(regions: Sequence[Region]) -> Region:
    shared = 0
    for arms in zip(*regions, strict=False):
        if len(set(arms)) > 1:
            break
        shared += 1
    return regions[0][:shared]


def _listing(nodes: Sequence[Node], names: dict[Node, str], margin: str) -> Iterator[str]:
    for node in nodes:
        plain = node.data is not None and node.op not in ("loop", "carry", "advance")
        words = [node.op, *([repr(node.data)] * plain), *(names[x] for x in sources(node))]
        yield f"{margin}{names[node]} = {' '.join(words)}"
        if isinstance(body := node.data, Loop):
            inside = body.inside((body.condition, *body.following))
            everything = (*body.variables, *body.captured, *inside)
            local = {x: f"{names[node]}.{k}" for k, x in enumerate(everything)}
            yield from _listing(inside, local, margin + "  ")
            following = " ".join(local[x] for x in body.following)
            yield f"{margin}  while {local[body.condition]}: {following}"
