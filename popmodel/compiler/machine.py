"""A program as a numba function, bound to the data that it runs on."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from popmodel.compiler.emit import ADVANCE, emit, symbol_of
from popmodel.compiler.graph import Node
from popmodel.compiler.loops import Loop
from popmodel.compiler.schedule import Program, Schedule
from popmodel.model.arrays import Floats, Ints
from popmodel.runtime import special
from popmodel.runtime.cache import loading
from popmodel.runtime.dosing import compiled_advance
from popmodel.runtime.jit import callback
from popmodel.runtime.kernel import DATA, POPULATION, STAGE_SIGNATURE, Kernel, evaluate, prepare
from popmodel.runtime.workers import spread

_functions: dict[str, Any] = {}  # Machine code stays loaded: kernels hold its address.


class Machine:
    """A compiled program. It holds no data, so any data with the same columns can be bound."""

    def __init__(self, program: Program, differenced: Sequence[int] = ()) -> None:
        """With `differenced`, as in `Kernel`, its one result is followed by its slopes."""
        self._differenced = np.array(differenced, dtype=np.int64)
        with loading():
            self.schedule = Schedule(program)
            self.address = _address(self.schedule)

    def bind(self, column: Callable[[Hashable], Floats], starts: Ints, threads: int) -> "Bound":
        program, sizes, differenced = self.schedule.program, self.schedule.sizes, self._differenced
        rows = np.zeros((starts[-1], sizes["rows"]))
        for k, name in enumerate(self.schedule.columns):
            rows[:, k] = column(name)
        outputs = differenced[0] + len(differenced) if len(differenced) else len(program.results)
        table = np.zeros((0, len(program.table) * (program.width if program.led else 1)))
        kernel = Kernel(
            *(self.address, program.width, int(outputs), sizes["fixed"], sizes["row_scratch"]),
            *(np.array(starts), rows, np.zeros(sizes["shared"]), table, differenced),
        )
        prepare(kernel, DATA)
        return Bound(self.schedule, kernel, threads)


class Bound:
    def __init__(self, schedule: Schedule, kernel: Kernel, threads: int) -> None:
        self.schedule, self._kernel, self._threads = schedule, kernel, threads
        self._lengths = np.diff(kernel.starts)

    def at(self, values: Floats, leftovers: Mapping[Node, float] = {}) -> Kernel:
        """The kernel for one parameter vector, with an empty table.

        A carry that involves parameters or ETAs and has no first value starts each subject at its
        number in `leftovers`, or at zero.
        """
        shared = np.zeros_like(self._kernel.shared)
        shared[: len(values)] = values
        for carry, value in leftovers.items():
            shared[self.schedule.leftovers[carry].offset] = value
        table = np.zeros((len(self._kernel.rows), self._kernel.table.shape[1]))
        kernel = self._kernel._replace(shared=shared, table=table)
        prepare(kernel, POPULATION)
        return kernel

    def results(self, values: Floats) -> Floats:
        """Those of a program that involves neither data nor ETAs."""
        return self.run(values, np.zeros((1, 0, 1)))[0].ravel()

    def distinct(self) -> tuple["Bound", Ints]:
        """The same with one of each set of identical subjects, and which of those each one is."""
        rows, starts, seen = self._kernel.rows, self._kernel.starts, dict[object, int]()
        bounds, flat = (starts * rows.strides[0]).tolist(), rows.tobytes()
        keys = zip(
            self._lengths.tolist(),
            map(flat.__getitem__, map(slice, bounds, bounds[1:])),
            strict=True,
        )
        twins = np.array([seen.setdefault(key, len(seen)) for key in keys])
        kept = np.zeros(len(twins), dtype=bool)
        kept[np.unique(twins, return_index=True)[1]] = True
        kernel = self._kernel._replace(
            starts=np.append(0, np.cumsum(self._lengths[kept])),
            rows=rows[np.repeat(kept, self._lengths)],
        )
        return Bound(self.schedule, kernel, self._threads), twins

    def run(
        self, values: Floats, etas: Floats, leftovers: Mapping[Node, float] = {}
    ) -> tuple[Floats, Floats]:
        """The results (subjects, results, draws) and the table, at (subjects, etas, draws)."""
        kernel, (subjects, _, draws) = self.at(values, leftovers), etas.shape
        assert subjects == len(self._lengths)
        assert draws % kernel.width == 0 or len(kernel.differenced)
        outputs = np.empty((subjects, kernel.outputs, draws))
        etas = np.ascontiguousarray(etas, dtype=float)
        work = self._lengths * draws
        spread(evaluate, np.arange(subjects), work, self._threads, kernel, etas, outputs)
        return outputs, kernel.table


def without_data(machine: Machine) -> Bound:
    return machine.bind(lambda name: np.zeros(1), np.arange(2), 1)


def _address(schedule: Schedule) -> int:
    if schedule.identity not in _functions:
        for system in schedule.systems.values():
            binding.add_symbol(ADVANCE, compiled_advance().address)
            for called in system.callbacks:
                binding.add_symbol(symbol_of(called), _address(called))
        _functions[schedule.identity] = _compile(schedule)
    return int(_functions[schedule.identity].address)


def _compile(schedule: Schedule) -> Any:
    """Numba compiles an intrinsic some fifty times faster than the same model as Python source."""
    for name in _operations(schedule.nodes) & special.SPECIAL.keys():
        special.register(name)

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit(builder, schedule, cgutils.unpack_tuple(builder, arguments[0]))

    body = intrinsic(lambda context, arguments: (types.void(arguments), codegen))

    def stages(a: int, b: int, c: int, d: int, e: int, f: int, g: int, h: int, i: int) -> None:
        body((a, b, c, d, e, f, g, h, i))

    # The linker finds machine code by name, also code that another process compiled.
    stages.__qualname__ = stages.__name__ = f"stages_{schedule.identity}"
    return callback(stages, STAGE_SIGNATURE, schedule.identity, "Compiling the model.")


def _operations(nodes: list[Node]) -> set[str]:
    found = {node.op for node in nodes}
    for node in nodes:
        if isinstance(body := node.data, Loop):
            found |= _operations(body.inside((body.condition, *body.following)))
    return found
