"""A schedule as the body of one function with `STAGE_SIGNATURE`."""

from collections import ChainMap
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from popmodel.compiler.compartments import ROW_ITEMS
from popmodel.compiler.graph import REDUCTIONS, Node
from popmodel.compiler.instructions import instruction, truth
from popmodel.compiler.schedule import BACKWARD, PHASES, Fork, Place, Region, Schedule, Slot
from popmodel.runtime.kernel import DATA, LANES, POPULATION, SUBJECT
from popmodel.runtime.lanes import WIDTH
from popmodel.runtime.system import HEADER
from popmodel.runtime.vector import DOUBLE, INTEGER, Lanes, Value

ADVANCE = "popmodel_advance"


def symbol_of(schedule: Schedule) -> str:
    """The name by which other generated code finds this program's."""
    return f"popmodel_{schedule.identity}"


def emit(builder: Any, schedule: Schedule, arguments: Sequence[Value]) -> None:
    _align_stack(builder)
    for stage in (DATA, POPULATION, SUBJECT, LANES):
        with builder.if_then(builder.icmp_signed("==", arguments[0], INTEGER(stage))):
            _Stage(builder, schedule, stage, arguments).emit()


def _align_stack(builder: Any) -> None:
    """Otherwise every other register that spills would straddle two cache lines."""
    cell = cgutils.alloca_once(builder, DOUBLE)
    cell.align = 64
    builder.asm(ir.FunctionType(ir.VoidType(), [cell.type]), "", "r", [cell], side_effect=True)


class _Stage:
    def __init__(
        self, builder: Any, schedule: Schedule, stage: int, arguments: Sequence[Value]
    ) -> None:
        self.builder, self.schedule, self.stage = builder, schedule, stage
        # Fusing a product into a sum would change the last bit of arithmetic on the data.
        width = schedule.program.width if stage == LANES else 1
        self.lanes = Lanes(builder, width, stage != DATA, schedule.program.led)
        self.count, self.stride = arguments[1:3]
        self.shared, self.rows, self.table, self.scratch, self.etas, self.outputs = (
            builder.inttoptr(address, DOUBLE.as_pointer()) for address in arguments[3:]
        )
        self.row = INTEGER(0)
        self.values: ChainMap[Node, Value] = ChainMap()
        self.cells: dict[Node, Value] = {}  # The running value of each carry and total.

    def emit(self) -> None:
        for phase in PHASES:
            if phase % 2:
                self._sweep(Place(self.stage, phase))
            else:
                self._block(Place(self.stage, phase), ())
        if self.stage == LANES:
            for k, node in enumerate(self.schedule.program.results):
                self._write(self._value(node), self._strided(self.outputs, k))
        if self.stage == DATA:
            for carry, slot in self.schedule.leftovers.items():
                if carry in self.cells:
                    self._write(self.builder.load(self.cells[carry]), self._pointer(slot, False))

    def _sweep(self, place: Place) -> None:
        schedule, builder = self.schedule, self.builder
        running = [
            node
            for node in schedule.nodes
            if node.op in ("carry", "total") and schedule.sweep(node) == place
        ]
        for node in running:
            self.cells[node] = cgutils.alloca_once_value(builder, self._first(node))
        self.values = self.values.new_child()
        with cgutils.for_range(builder, self.count) as turn:
            last = builder.sub(self.count, INTEGER(1))
            self.row = builder.sub(last, turn.index) if place.phase == BACKWARD else turn.index
            self._block(place, ())
            following = [self._following(node) for node in running]
            for node, value in zip(running, following, strict=True):
                builder.store(value, self.cells[node])
            if self.stage == LANES:
                self._tabulate(place.phase)
        self.values = self.values.parents

    def _first(self, node: Node) -> Value:
        if node.op == "total":
            return self.lanes.value(0)
        first = node.graph.carries[node].first
        if first is None:
            leftover = self._pointer(self.schedule.leftovers[node], False)
            return self.lanes.value(self.builder.load(leftover))
        return self._value(first)

    def _following(self, node: Node) -> Value:
        if node.op == "total":
            return self.lanes.add(self.builder.load(self.cells[node]), self._value(node.args[0]))
        return self._value(node.graph.carries[node].following)

    def _tabulate(self, phase: int) -> None:
        table = self.schedule.program.table
        for k, node in enumerate(table):
            if self.schedule.table_phase(node) != phase:
                continue
            if self.lanes.led:
                width = self.lanes.width
                self._write(
                    self._value(node),
                    self._offset(self.table, k * width, self.row, len(table) * width),
                )
            else:
                at = self._offset(self.table, k, self.row, len(table))
                total = self.lanes.total(self._value(node))
                self.builder.store(self.builder.fadd(self.builder.load(at), total), at)

    def _block(self, place: Place, region: Region) -> None:
        blocks, forks = self.schedule.blocks, self.schedule.forks
        nodes = blocks.get((place, region), [])
        for node in nodes:
            fork = forks.get(node)
            if node in self.values:
                pass  # It came out of the branch of an earlier select.
            elif fork and any((place, (*region, (fork, arm))) in blocks for arm in (True, False)):
                self._branch(place, region, fork, [x for x in nodes if forks.get(x) == fork])
            else:
                self.values[node] = self._compute(node)
            if node in self.schedule.slots:
                self._write(self.values[node], self._slot(node))

    def _branch(self, place: Place, region: Region, fork: Fork, selects: list[Node]) -> None:
        cells = [cgutils.alloca_once(self.builder, self.lanes.type) for _ in selects]
        taken = self.lanes.any(truth(self.lanes, self._value(fork.condition)))
        with self.builder.if_else(taken) as arms:
            for arm, side in zip(arms, (1, 2), strict=True):
                with arm:
                    self.values = self.values.new_child()
                    self._block(place, (*region, (fork, side == 1)))
                    for select, cell in zip(selects, cells, strict=True):
                        self.builder.store(self._value(select.args[side]), cell)
                    self.values = self.values.parents
        self.values.update(zip(selects, map(self.builder.load, cells), strict=True))

    def _compute(self, node: Node) -> Value:
        if node.op in ("carry", *REDUCTIONS):
            return self.builder.load(self.cells[node.args[0] if node.op == "final" else node])
        if node.op == "advance":
            return self._advance(node)
        return instruction(self.lanes, node, [self._value(arg) for arg in node.args])

    def _advance(self, node: Node) -> list[Value]:
        """Fills the workspace, calls the event loop, and reads the states back.

        The event loop always has a full vector, so a scalar program's value fills every lane.
        """
        builder, equations, wide = self.builder, node.data, Lanes(self.builder, WIDTH)
        slot, at, callbacks = self.schedule.systems[node]
        address = builder.add(
            builder.ptrtoint(self._pointer(slot, False), INTEGER), INTEGER(8 * WIDTH - 1)
        )
        space = builder.inttoptr(builder.and_(address, INTEGER(-8 * WIDTH)), DOUBLE.as_pointer())
        values = [self._value(arg) for arg in node.args]
        addresses = [self._address(symbol_of(callback)) for callback in callbacks]
        header = [
            *(self.lanes.led, *[*addresses, 0][:2]),
            *(equations.compartments, equations.states, equations.model_times),
            *(at.peaks - at.captured, *equations.tolerances),
            *(self.lanes.scalar(item) for item in values[: len(ROW_ITEMS)]),
        ]
        for k, value in enumerate(header):
            self._write(Lanes(builder, 1).value(value), self._offset(space, k))
        rows = [*range(at.span), *range(at.amounts, at.inflows), *range(at.captured, at.peaks)]
        cells = {row: self._offset(space, HEADER + row * WIDTH) for row in rows}
        for cell, value in zip(cells.values(), values[len(ROW_ITEMS) :], strict=True):
            self._write(wide.value(value), cell)
        builder.call(self._function(ADVANCE), [space])
        return [self._read(cells[row]) for row in range(at.amounts, at.inflows)]

    def _function(self, symbol: str) -> Value:
        kind = ir.FunctionType(ir.VoidType(), [DOUBLE.as_pointer()])
        return cgutils.get_or_insert_function(self.builder.module, kind, symbol)

    def _address(self, symbol: str) -> Value:
        """As a double, which holds any address exactly."""
        return self.builder.uitofp(self.builder.ptrtoint(self._function(symbol), INTEGER), DOUBLE)

    def _value(self, node: Node) -> Value:
        if node in self.values:
            return self.values[node]
        if node.op == "constant":
            return self.lanes.value(node.data)
        if node.op == "parameter":
            return self.lanes.value(self.builder.load(self._offset(self.shared, node.data)))
        if node.op == "eta":
            return self._read(self._strided(self.etas, node.data))
        if self.schedule.places[node].stage == LANES:
            return self._read(self._slot(node))
        return self.lanes.value(self.builder.load(self._slot(node)))

    def _slot(self, node: Node) -> Value:
        return self._pointer(self.schedule.slots[node], bool(self.schedule.places[node].phase % 2))

    def _pointer(self, slot: Slot, on_rows: bool) -> Value:
        sizes, row = self.schedule.sizes, self.row if on_rows else None
        match slot.area:
            case "shared":
                return self._offset(self.shared, slot.offset)
            case "rows":
                return self._offset(self.rows, slot.offset, row, sizes["rows"])
            case "fixed":
                return self._offset(self.scratch, slot.offset)
        return self._offset(self.scratch, sizes["fixed"] + slot.offset, row, sizes["row_scratch"])

    def _offset(self, base: Value, offset: int, row: Value = None, size: int = 0) -> Value:
        if row is not None:
            base = self.builder.gep(base, [self.builder.mul(row, INTEGER(size))])
        return self.builder.gep(base, [INTEGER(offset)])

    def _strided(self, base: Value, k: int) -> Value:
        return self._offset(base, 0, self.stride, k)

    def _read(self, pointer: Value) -> Value:
        vector = self.builder.bitcast(pointer, self.lanes.type.as_pointer())
        return self.builder.load(vector, align=8)

    def _write(self, value: Value, pointer: Value) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, value.type.as_pointer()), align=8)
