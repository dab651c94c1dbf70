"""The contents of `$TABLE` records."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from popmodel.compiler.engine import Engine
from popmodel.data.dataset import Dataset
from popmodel.estimation.estimate import Step
from popmodel.model.arrays import Floats
from popmodel.model.expressions import Column, Expression
from popmodel.model.model import Model, Table
from popmodel.nonmem.diagnostics import Diagnostics
from popmodel.results.csv_text import id_column
from popmodel.results.tables import Tables, table_files

Values: TypeAlias = dict[Expression | str, Floats]


def fitted_tables(engine: Engine, final: Step, interaction: bool) -> Tables:
    """As in NONMEM, variables are at the ETAs' modes and diagnostics at their means."""
    found, model = final.individuals, engine.model
    if not model.tables:
        return []
    engine, means = engine.with_interaction(interaction), found.inputs.copy()
    means[:, : engine.eta_count] = found.means
    values = variables(model, lambda listed: engine.tabulate(listed, final.values, found.inputs))
    values["OBJI"] = found.ofv[engine.dataset.subject_of]
    values |= diagnostics(engine, final.values, means, unfilled(model, values))
    return filled_tables(model, engine.dataset, values)


def variables(model: Model, tabulate: Callable[[Sequence[Expression]], Floats]) -> Values:
    """The items that the model's own code gives, from one pass over the data."""
    listed = [
        item
        for item in unfilled(model, {})
        if not isinstance(item, str) and item not in _typical_items(model)
    ]
    return dict(zip(listed, tabulate(listed).T, strict=True)) if listed else {}


def unfilled(model: Model, values: Values) -> list[Expression | str]:
    items = dict.fromkeys(item for table in model.tables for _, item in table.items)
    return [item for item in items if item not in values and not _is_id(item)]


def diagnostics(
    engine: Engine, values: Floats, etas: Floats, items: Sequence[Expression | str]
) -> Values:
    """NONMEM's own items, and the variables that COMACT asks for at ETAs of zero."""
    known = Diagnostics(engine, values, etas)
    found: Values = {item: known[item] for item in items if isinstance(item, str)}
    if typical := [item for item in items if not isinstance(item, str)]:
        found.update(zip(typical, engine.tabulate(typical, values, known.typical).T, strict=True))
    return found


def filled_tables(model: Model, dataset: Dataset, values: Values) -> Tables:
    return [(file, _frame(file.table, dataset, values)) for file in table_files(model)]


def _typical_items(model: Model) -> set[Expression | str]:
    return {table.items[k][1] for table in model.tables for k in table.typical}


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
