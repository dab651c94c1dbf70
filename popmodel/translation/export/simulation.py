"""The simulation block: a state for each visit, and a draw from each distribution."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count

from popmodel.compiler.distributions import Count, Noise
from popmodel.compiler.drawing import obstacles
from popmodel.compiler.execution import Sighting, any_of
from popmodel.compiler.functions import choose
from popmodel.compiler.graph import Node
from popmodel.data.needs import needs
from popmodel.model.model import Chain, Model
from popmodel.translation.blocks import Guard
from popmodel.translation.export.context import Context
from popmodel.translation.export.forward import Likelihood, scored
from popmodel.translation.export.statements import NORMAL, UNIFORM

_NOT_DRAWN = ("STUDENT", "GAMMA", "BETA", "NONE")  # They need functions that NM-TRAN lacks.
_LARGEST_COUNT = 100_000


def hindrances(model: Model) -> Iterator[str]:
    """Why NONMEM could not simulate the model."""
    yield from (obstacle.message for obstacle in obstacles(model))
    names = (x.distribution.name for x in model.observations)
    yield from (f"NM-TRAN cannot draw from {name}" for name in names if name in _NOT_DRAWN)
    if model.chain and model.chain.transition.exact:
        yield "NONMEM cannot add a record at the time of entry into an EXACT state"
    wanted = needs(model)
    yield from (
        f"the code reads {x}, which is itself simulated" for x in wanted.observed & wanted.computed
    )


class Simulation:
    def __init__(self, context: Context, likelihood: Likelihood) -> None:
        self._context, self._writer, self._likelihood = context, context.writer, likelihood
        self._guard = self._writer.under((), context.terms.leaf("supplied", "ICALL").equals(4))
        self._numbers: dict[tuple[str, int, int], Node] = {}

    def write(self) -> None:
        model, sightings = self._context.model, self._likelihood.sightings
        self._writer.say("")
        self._writer.say("; ---- Simulation")
        states = self._states(model.chain) if model.chain else [self._context.terms.lift(1)]
        for sighting in (x for x in sightings if any_of(x.seen).constant != 0):
            self._writer.suffix = "SIM"
            self._draw(sighting, states[sighting.member].equals(sighting.state))
        if model.y == "PREDICTION":  # NONMEM then takes Y for the simulated DV.
            guard, dv = (
                self._writer.under(self._guard, scored(sightings)),
                self._context.columns["DV"],
            )
            if "DV" not in needs(model).observed:  # It only marks the record as an observation.
                self._writer.assign(dv, self._context.terms.lift(0), guard)
            self._writer.assign(self._context.terms.leaf("variable", "Y"), dv, guard)

    def _random(self, purpose: str, source: int, numbers: Iterator[int]) -> Node:
        """The states share their random numbers, since only one of them is used."""
        key = purpose, source, next(numbers)
        if key not in self._numbers:
            self._numbers[key] = self._context.variable(
                f"{'U' if source == UNIFORM else 'Z'}_{purpose}"
            )
            self._writer.say(f"CALL RANDOM({source}, R)", self._guard)
            self._writer.assign(
                self._numbers[key], self._context.terms.leaf("own", "R"), self._guard
            )
        return self._numbers[key]

    def _noise(self, purpose: str) -> Noise:
        sources: list[Callable[[], Node]] = [
            partial(self._random, purpose, x, count()) for x in (UNIFORM, NORMAL)
        ]
        return Noise(*sources)

    def _states(self, chain: Chain) -> list[Node]:
        context, writer, columns = self._context, self._writer, self._context.columns
        state, before = context.variable("SIM_STATE"), context.variable("LAST_STATE")
        uniform = self._noise("STATE").uniform()
        begun = choose(uniform, self._likelihood.initial)
        writer.assign(state, begun, writer.under(self._guard, columns["begins"]))
        writer.assign(before, state, self._guard)
        if columns["moves"].constant != 0:
            self._follow(
                state,
                before,
                uniform,
                self._likelihood.moves,
                writer.under(self._guard, columns["moves"]),
            )
        states = [state]
        for member, matrix in zip(chain.perceptions, self._likelihood.perceptions, strict=True):
            states.append(context.variable(f"SIM_{member.name}"))
            self._follow(states[-1], state, self._noise(member.name).uniform(), matrix, self._guard)
        return states

    def _follow(
        self,
        target: Node,
        source: Node,
        uniform: Node,
        matrix: Sequence[Sequence[Node]],
        guard: Guard,
    ) -> None:
        for number, row in enumerate(matrix, 1):
            self._writer.assign(
                target, choose(uniform, row), self._writer.under(guard, source.equals(number))
            )

    def _draw(self, sighting: Sighting, in_state: Node) -> None:
        names, law = [x.column.name for x in sighting.statement.targets], sighting.law
        noise = self._noise(names[0])
        guard = self._writer.under(self._guard, in_state & any_of(sighting.seen))
        values = (
            [self._count(law, noise.uniform(), guard)]
            if isinstance(law, Count)
            else law.draw(noise)
        )
        for name, value in zip(names, values, strict=True):
            self._writer.assign(self._context.columns[name], value, guard)

    def _count(self, law: Count, uniform: Node, guard: Guard) -> Node:
        """Adds up the probabilities from 0 until they pass the random number."""
        writer, lift = self._writer, self._context.terms.lift
        value, below = self._context.variable("SIM_COUNT"), self._context.variable("SIM_CDF")
        writer.assign(value, lift(-1), guard)
        writer.assign(below, lift(0), guard)
        writer.say(
            f"DO WHILE ({writer.condition((below <= uniform) & (value < _LARGEST_COUNT), guard)})",
            guard,
        )
        writer.assign(value, value + 1, guard)
        writer.assign(below, below + law.log_density([value], [lift(1)]).exp(), guard)
        writer.say("ENDDO", guard)
        return value
