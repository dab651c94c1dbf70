"""The contents of `$TABLE` records."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from popmodel.compiler.engine import Engine
from popmodel.data.dataset import Dataset
from popmodel.estimation.estimate import Step
from popmodel.model.arrays import Bools, Floats
from popmodel.model.expressions import Column, Expression, Variable
from popmodel.model.model import Model, Table
from popmodel.model.statements import Assign, walk
from popmodel.nonmem.residuals import weighted_residuals
from popmodel.results.csv_text import id_column
from popmodel.results.tables import Tables, table_files


def computed_items(model: Model) -> set[str]:
    return {item for table in model.tables for _, item in table.items if isinstance(item, str)}


def fitted_tables(engine: Engine, final: Step) -> Tables:
    def tabulate(expressions: Sequence[Expression]) -> Floats:
        return engine.tabulate(expressions, final.values, final.individuals.inputs)

    computed = {"OBJI": final.individuals.ofv[engine.dataset.subject_of]}
    if wanted := computed_items(engine.model) - computed.keys():
        computed |= predictions(engine, final.values, weighted="WRES" in wanted)
    return filled_tables(engine.model, engine.dataset, tabulate, computed)


def filled_tables(
    model: Model,
    dataset: Dataset,
    tabulate: Callable[[Sequence[Expression]], Floats],
    computed: Mapping[str, Floats],
) -> Tables:
    """Each table, from one pass over the data for all their expressions."""
    items = dict.fromkeys(item for table in model.tables for _, item in table.items)
    expressions = [item for item in items if not isinstance(item, str) and not _is_id(item)]
    values: dict[Expression | str, Floats] = {name: computed[name] for name in computed}
    if expressions:
        values.update(zip(expressions, tabulate(expressions).T, strict=True))
    return [(file, _frame(file.table, dataset, values)) for file in table_files(model)]


def predictions(engine: Engine, values: Floats, weighted: bool) -> dict[str, Floats]:
    """PRED, RES and, if `weighted`, WRES, which are all at ETA = 0."""
    dataset, found = engine.dataset, engine.predictions(values, engine.zero_etas())
    used = found.normal & _with_residuals(engine, values, found.normal)
    residuals = np.where(used, dataset.columns.get("DV", 0.0) - found.mean, 0.0)
    computed = {"PRED": found.mean, "RES": residuals}
    if weighted:
        omega = values[engine.model.parameters.covariance_places("OMEGA")]
        computed["WRES"] = weighted_residuals(
            residuals, found.variance, found.slopes, omega, dataset.starts, used
        )
    return computed


def _with_residuals(engine: Engine, values: Floats, normal: Bools) -> Bools:
    """As in NONMEM, one observation under F_FLAG costs a subject its residuals, unless MDVRES=1."""
    targets = (node.target for node in walk(engine.model.pred) if isinstance(node, Assign))
    assigned = {target.name: target for target in targets if isinstance(target, Variable)}
    dataset, kept = engine.dataset, np.ones_like(normal)
    if "MDVRES" in assigned:
        kept = engine.tabulate([assigned["MDVRES"]], values, engine.zero_etas())[:, 0] == 0
    if "F_FLAG" in assigned and not engine.model.emission:
        spoilt = np.logical_or.reduceat(dataset.observable & ~normal & kept, dataset.starts[:-1])
        kept &= ~spoilt[dataset.subject_of]
    return kept


def _is_id(item: Expression | str) -> bool:
    return isinstance(item, Column) and item.name == "ID"


def _frame(
    table: Table, dataset: Dataset, values: Mapping[Expression | str, Floats]
) -> pd.DataFrame:
    ids = id_column(dataset.ids)[dataset.subject_of]
    columns = {k: ids if _is_id(item) else values[item] for k, (_, item) in enumerate(table.items)}
    # A heading may repeat, as DV does when it is both listed and appended.
    frame = pd.DataFrame(columns).set_axis([name for name, _ in table.items], axis="columns")
    if table.rows == "ALL":
        return frame
    first, last = dataset.starts[:-1], dataset.starts[1:] - 1
    rows = {"FIRST": first, "LAST": last, "FIRSTLAST": np.union1d(first, last)}[table.rows]
    return frame.iloc[rows].reset_index(drop=True)
