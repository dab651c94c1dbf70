"""What the parts of an export share: names, records, parameters and the writer."""

import re
from collections.abc import Iterator

from popmodel.compiler.graph import Node
from popmodel.data.dataset import Dataset
from popmodel.data.needs import DOSING_ITEMS
from popmodel.language import flow
from popmodel.language.reserved import COUNTERS
from popmodel.model import expressions as e
from popmodel.model import statements as s
from popmodel.model.model import Model
from popmodel.translation.export.layout import Layout
from popmodel.translation.export.mu import Mu, find_mus
from popmodel.translation.export.parameters import Numbered
from popmodel.translation.formulas import Spelling, plain_leaf
from popmodel.translation.names import Names, is_legal
from popmodel.translation.reading import Reading
from popmodel.translation.terms import Leaf, Terms, total
from popmodel.translation.writer import Writer

_RESERVED = (
    "G",
    "H",
    "DATREC",
    "INDXS",
    "PRED",
    "RES",
    "WRES",
    "L1",
    "DATE",
    "DAT1",
    "DROP",
    "SKIP",
)
_OURS = ("R", "T", "F", "Y", "F_FLAG", "DV", "MDV", "EVID")
_ARRAYS = re.compile(r"(DADT|A_0|MTIME|P|COM)\(\d+\)")
# These would take on a meaning in code that moves from `$PRED` to PREDPP.
_KINETIC = re.compile(rf"([SFRD]|ALAG)\d+|SC|FO|[FTA]|CALL|CONT|{'|'.join(DOSING_ITEMS)}")


class Context:
    def __init__(self, model: Model, dataset: Dataset, with_mus: bool) -> None:
        self.model, self.terms = model, Terms()
        own = [*dataset.columns, *(x.name for x in flow.targets(model.code))]
        self.names = Names([*own, *_RESERVED, *_OURS])
        self.layout = Layout(model, dataset, self.terms, self.names)
        self._renamed = {name: self._label(name) for name in dict.fromkeys(own)}
        self.parameters = Numbered(model.parameters, self.terms, bool(model.observations))
        self.writer = Writer(Spelling(self._leaf, nonmem=True), self.names)
        self.columns = {x: self.terms.leaf("column", x) for x in (*self.layout.columns, *COUNTERS)}
        self.columns |= {x: self.terms.lift(0) for x in dataset.columns if x not in self.columns}
        self.columns |= self.layout.conditions() if model.observations else {}
        # The code that runs before the compartments advance, or else all of it; and the rest.
        self.early, self.late = model.pred, s.Block()
        if model.kinetics or (self.layout.continuous and model.y):
            self.early, self.late = model.kinetics.pk if model.kinetics else (), model.pred
        self.mus = find_mus(model, self.early, self.layout.is_constant) if with_mus else []
        sources = (x.value for x in s.walk(model.code) if isinstance(x, e.Previous))
        self.memories = {
            x: (self.variable(f"LAST_{x.name}"), self.variable(f"HAD_{x.name}"))
            for x in dict.fromkeys(sources)
        }

    def label(self, name: str) -> str:
        """What the control stream calls one of the model's variables or columns."""
        return self._renamed.get(name, name)

    def renamings(self) -> Iterator[str]:
        return (f"{old} is {new}" for old, new in self._renamed.items() if old != new)

    def variable(self, name: str) -> Node:
        return self.terms.leaf("own", self.names.fresh(name))

    def scope(self) -> "Referencing":
        return Referencing(self)

    def _label(self, name: str) -> str:
        moves = self.layout.continuous and not self.model.kinetics
        drawn = any(isinstance(x, s.Random) for x in s.walk(self.model.code))
        clashes = (
            name in _RESERVED or (moves and _KINETIC.fullmatch(name)) or (name == "R" and not drawn)
        )
        if name.startswith("MU_") and f"ETA({name[3:]})" in self.model.parameters.eta_names:
            return f"MU_{self.model.parameters.eta_names.index(f'ETA({name[3:]})') + 1}"
        if _ARRAYS.fullmatch(name) or (is_legal(name) and not clashes):
            return name
        return self.names.fresh(f"MY_{name}" if clashes else name)

    def _leaf(self, leaf: Leaf) -> str:
        return self.label(leaf.key) if leaf.kind in ("variable", "column") else plain_leaf(leaf)


class Referencing(Reading):
    """Reads each individual parameter in terms of its MU, and PREVIOUS as two variables."""

    def __init__(self, context: Context) -> None:
        super().__init__(
            context.model, context.terms, context.columns, context.parameters.probabilities
        )
        self._memories, self._mus = context.memories, {id(mu.whole): mu for mu in context.mus}
        self.tests_icall = False

    def typical(self, mu: Mu) -> Node:
        logs = (power * self.lower(x).log() for power, x in mu.multiplied)
        return total(self.terms, [*logs, *(sign * self.lower(x) for sign, x in mu.added)])

    def lower(self, expression: e.Expression) -> Node:
        if mu := self._mus.get(id(expression)):
            return self._individual(mu)
        if isinstance(expression, e.Previous):
            last, had = self._memories[expression.value]
            return had.equals(1).where(last, self.lower(expression.first))
        if isinstance(expression, e.Builtin) and expression.name == "ICALL" and self.tests_icall:
            return self.terms.leaf("supplied", "ICALL")
        return super().lower(expression)

    def _individual(self, mu: Mu) -> Node:
        own = self.terms.leaf("own", f"MU_{mu.number}"), self.terms.leaf("ETA", mu.number)
        value = total(self.terms, [*own, *(sign * self.lower(x) for sign, x in mu.terms)])
        value = value if mu.factors is None else value.exp()
        for power, factor in mu.factors or ():
            value = value.apply("mul" if power > 0 else "div", self.lower(factor))
        return value
