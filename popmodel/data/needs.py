"""Which columns a model uses, and what it asks of each."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from popmodel.language.reserved import COUNTERS
from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Column, Previous
from popmodel.model.model import Model
from popmodel.model.statements import Assign, Observed, walk

# Items that a record leaves empty when they don't apply to it.
DOSING_ITEMS = ("AMT", "RATE", "SS", "II", "ADDL", "CMT", "PCMT")
EVENT_ITEMS = ("MDV", "EVID", *DOSING_ITEMS)
# Items that are worked out when the file lacks them.
IMPLIED = ("ID", "MDV", "EVID", *COUNTERS)


@dataclass(frozen=True)
class Needs:
    required: dict[str, Span | None]  # With the first place that uses each.
    optional: tuple[str, ...]  # Read when the file has them.
    observed: frozenset[str]  # On the left of `~`.
    selectors: frozenset[str]
    computed: frozenset[str]  # The code computes with their values.
    events: bool  # EVID and AMT say which records are observations.
    kinetic: bool  # The model has compartments.

    @property
    def doses(self) -> tuple[str, ...]:
        """The items that make a record a dose when there is no EVID."""
        return ("AMT", "RATE", "SS") if self.kinetic else ("AMT",)

    def among(self, names: Collection[str]) -> list[str]:
        """The columns to read from a file that has these."""
        wanted = dict.fromkeys((*self.optional, *self.required))
        if self.events and "EVID" not in names:
            wanted["AMT"] = None
        return [name for name in wanted if name in names]


def needs(model: Model) -> Needs:
    strata = [matrix.stratum[0] for matrix in model.parameters.matrices if matrix.stratum]
    required: dict[str, Span | None] = {}
    for node in walk(model.code, model.tables):
        if isinstance(node, Column):
            required.setdefault(node.name, node.span)
    for name in strata + ["DV"] * (model.y == "PREDICTION"):
        required.setdefault(name, None)
    if model.kinetics:
        required.setdefault("TIME", model.kinetics.span)
    optional = ["ID", "TIME", "MDV", "EVID", *["DV"] * (model.y is not None)]
    optional += DOSING_ITEMS if model.kinetics else ()
    if model.data.inputs is not None:
        optional += ["L2", "CALL", "CONT"] if model.kinetics else ["L2"]
    targets = [target for statement in model.observations for target in statement.targets]
    return Needs(
        required,
        optional=tuple(optional),
        observed=frozenset(target.column.name for target in targets),
        selectors=frozenset(column.name for target in targets for column, _ in target.selectors),
        computed=frozenset((*_computed(model), *strata)),
        events=model.data.inputs is None or bool(model.observations or model.kinetics),
        kinetic=model.kinetics is not None,
    )


def _computed(model: Model) -> Counter[str]:
    uses: Counter[str] = Counter()
    for node in walk(model.code):
        match node:
            case Column(name):
                uses[name] += 1
            case Previous(Column(name)) | Assign(Column(name)):
                uses[name] -= 1
            case Observed(column, selectors):
                uses.subtract([column.name, *(selector.name for selector, _ in selectors)])
    return +uses
