"""The state that each sequence starts in, under `$INITIAL OBSERVED`."""

import numpy as np

from popmodel.data.dataset import Dataset
from popmodel.data.problems import each
from popmodel.data.selection import selected
from popmodel.data.visits import Visits
from popmodel.model.arrays import Floats
from popmodel.model.diagnostics import Diagnostic, InputError, refuse
from popmodel.model.model import Chain, Model


def first_states(model: Model, chain: Chain, dataset: Dataset, visits: Visits) -> Floats:
    """The state, from 1, that each opening visit shows."""
    exact = [each for each in model.observations if each.distribution.name == "EXACT"]
    if not exact:
        message = "$INITIAL OBSERVED needs a column that shows the state"
        raise InputError(Diagnostic(chain.initial.span, message, "add `column ~ EXACT`"))
    states = np.zeros(len(visits.record))
    for statement in exact:
        (target,), distribution = statement.targets, statement.distribution
        records = np.flatnonzero(selected([target], dataset))
        values = dataset.columns[target.column.name][records]
        shown = values - distribution.first_level + 1
        coded = np.isin(values, [code for code, _ in distribution.codes])
        known = np.isin(shown, range(1, len(chain.states) + 1)) & ~coded
        states[np.searchsorted(visits.record, records[known], side="right") - 1] = shown[known]
    refuse(
        each(
            visits.opens & (states == 0),
            lambda visit: dataset.problem(
                visits.record[visit],
                exact[0].targets[0].column.name,
                "the first visit does not show a single state",
                "$INITIAL OBSERVED needs one: leave the visit out, or give initial probabilities",
            ),
        )
    )
    return states[visits.opens]
