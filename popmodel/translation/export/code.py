"""The records that hold code, in the order in which NONMEM runs them."""

from collections.abc import Iterator

from popmodel.language import flow
from popmodel.model import expressions as e
from popmodel.model import statements as s
from popmodel.translation.editing import records_of, written
from popmodel.translation.export.context import Context
from popmodel.translation.export.forward import Likelihood
from popmodel.translation.export.rates import Rates
from popmodel.translation.export.simulation import Simulation
from popmodel.translation.export.statements import Statements
from popmodel.translation.terms import leaves


class CodeRecords:
    def __init__(self, context: Context, simulates: bool) -> None:
        self._context, self._writer, self._model = context, context.writer, context.model
        self._records, self._statements = records_of(context.model), Statements(context)
        self._simulates, chain = simulates, context.model.chain
        self._rates = Rates(context, chain) if chain and context.layout.continuous else None

    def text(self) -> Iterator[str]:
        kinetics, rates, context = self._model.kinetics, self._rates, self._context
        yield from self._declarations()
        if mixture := self._model.mixture:
            self._statements.write(mixture.code, self._records["MIX"])
            yield from self._record("MIX")
        self._opening()
        own = self._records["PK"] if kinetics else self._records["PRED"] * bool(context.early)
        self._statements.write(context.early, own)
        self._statements.write_mus()
        if rates:
            rates.write_pk()
        if kinetics or rates:
            yield from self._record("PK", kinetics.pk_calls if kinetics else -1)
            yield from self._differential_equations()
        self._closing()
        yield from (
            self._record("ERROR", kinetics.error_calls if kinetics else -1)
            if kinetics or rates
            else self._record("PRED")
        )

    def _record(self, name: str, calls: int = -1) -> list[str]:
        lines = [f"  CALLFL={calls}"] * (calls != -1) + self._writer.take()
        return ["", f"${name}", *(lines[1:] if lines[:1] == [""] else lines)]

    def _declarations(self) -> Iterator[str]:
        names = [x.name for x in flow.targets(self._model.code)]
        if places := [int(name[4:-1]) for name in names if name.startswith("COM(")]:
            yield f"$ABBREVIATED COMRES={max(places)}"
        if self._rates:
            yield from self._rates.declarations()
            return
        for name in ("SUBROUTINES", "MODEL", "TOL"):
            yield from (written(record).text for record in self._records[name])

    def _opening(self) -> None:
        writer, context = self._writer, self._context
        opening = context.terms.leaf("supplied", "NEWIND").apply("!=", 2)
        for last, had in context.memories.values():
            writer.assign(had, context.terms.lift(0), writer.under((), opening))
            writer.assign(last, context.terms.lift(0), writer.under((), opening))
            writer.assign(last, last, writer.under((), ~opening))
        if context.parameters.has_placeholder:
            comment = " NONMEM needs an ETA; this one's variance is 0"
            writer.assign(context.variable("UNUSED"), context.terms.leaf("ETA", 1), comment=comment)
        shares = [x for x in context.parameters.probabilities.values() if leaves([x])]
        if shares:
            writer.say("; ---- Matrices of probabilities")
        for share in sorted(shares, key=lambda x: x.number):
            writer.define(share, share.data)

    def _differential_equations(self) -> Iterator[str]:
        kinetics, outside = self._model.kinetics, dict(self._writer.held)
        self._statements.write(kinetics.des if kinetics else (), self._records["DES"])
        if self._rates:
            self._rates.write_des()
        self._writer.held = outside
        yield from self._record("DES") if self._writer.lines else ()

    def _closing(self) -> None:
        model, context, writer = self._model, self._context, self._writer
        if model.observations and model.y == "PREDICTION":
            writer.assign(context.terms.leaf("variable", "F_FLAG"), context.terms.lift(0))
        own = self._records["ERROR"] + self._records["PRED"] * bool(context.late)
        self._statements.write(context.late, own)
        if model.observations:
            likelihood = Likelihood(context, self._rates.passage() if self._rates else None)
            listed = {x for table in model.tables for _, x in table.items}
            for name, value in likelihood.tabled.items():
                if name in listed:
                    writer.assign(context.terms.leaf("variable", name.name), value)
            if self._simulates:
                Simulation(context, likelihood).write()
        for source, (last, had) in context.memories.items():
            guard = writer.under((), context.layout.remembered(source.name))
            writer.assign(last, context.scope().read(source), guard)
            writer.assign(had, context.terms.lift(1), guard)


def carried_variables(block: s.Block) -> list[e.Variable]:
    """Where the code reads what an earlier record left."""
    return flow.early_reads(block, {x.name for x in flow.targets(block)}, flow.ON_SOME_PATH)
