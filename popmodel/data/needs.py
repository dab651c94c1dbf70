"""Which columns a model uses, and what it asks of each."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from popmodel.model.diagnostics import Span
from popmodel.model.expressions import Column, Previous
from popmodel.model.model import Model
from popmodel.model.statements import Assign, Observed, walk

# Items that a record leaves empty when they don't apply to it.
EVENT_ITEMS = ("MDV", "EVID", "AMT", "RATE", "SS", "II", "ADDL", "CMT")
# Items that are worked out when the file lacks them.
IMPLIED = ("ID", "MDV", "EVID")


@dataclass(frozen=True)
class Needs:
    required: dict[str, Span | None]  # With the first place that uses each.
    optional: tuple[str, ...]  # Read when the file has them.
    observed: frozenset[str]  # On the left of `~`.
    selectors: frozenset[str]
    computed: frozenset[str]  # The code computes with their values.
    events: bool  # EVID and AMT say which records are observations.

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
    targets = [target for statement in model.observations for target in statement.targets]
    return Needs(
        required,
        optional=("ID", "TIME", "MDV", "EVID", *["DV"] * (model.y is not None)),
        observed=frozenset(target.column.name for target in targets),
        selectors=frozenset(column.name for target in targets for column, _ in target.selectors),
        computed=frozenset((*_computed(model), *strata)),
        events=model.data.inputs is None or bool(model.observations),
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
