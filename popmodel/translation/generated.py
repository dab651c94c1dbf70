"""Records on which to prove a translation, for a model that comes without data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from popmodel.data.needs import EVENT_ITEMS, needs
from popmodel.language.reserved import COUNTERS
from popmodel.model import expressions as e
from popmodel.model.model import Model
from popmodel.model.statements import Observed, walk

_SUBJECTS, _RECORDS = 20, 8
# What a column holds if the code compares it with nothing: counts, binary values or proportions.
_GUESSES = ((0, 1, 2, 3), (1, 2, 3, 4), (0, 1), (1, 2), tuple(np.linspace(0.1, 0.9, 17)), (1,))


def candidates(model: Model) -> Iterator[pd.DataFrame]:
    """Designs with more and more cautious guesses at the values that the model allows."""
    listed = [item.name for item in model.data.inputs or () if not item.dropped]
    names = dict.fromkeys(listed or ["ID", "TIME", *needs(model).required])
    layout, compared = _layout(model), compared_values(model)
    freed = {name: values for name, values in compared.items() if name != "DV"}
    # A hazard may have no value at time 0.
    for tested, delay, guess in product((compared, freed), (0, 1), _GUESSES):
        rng = np.random.default_rng(0)
        frame = pd.DataFrame(index=range(_SUBJECTS * _RECORDS))
        for name in (name for name in names if name not in COUNTERS):
            drawn = rng.choice(tested.get(name, guess), len(frame))
            frame[name] = layout.get(name, 0 if name in EVENT_ITEMS and name != "CMT" else drawn)
        yield frame.assign(TIME=frame["TIME"] + delay) if "TIME" in frame else frame


def compared_values(model: Model) -> dict[str, list[float]]:
    """For each column, values that lead into every branch that tests it."""
    found: defaultdict[str, set[float]] = defaultdict(set)
    for node in walk(model.code):
        match node:
            case e.Call("==" | "/=", (e.Column(name), e.Number(value))):
                found[name].add(value)
            case e.Call("<" | "<=" | ">" | ">=", (e.Column(name), e.Number(value))):
                found[name] |= {np.ceil(value) - 1, np.floor(value) + 1}
            case Observed(_, selectors):
                for column, value in selectors:
                    found[column.name].add(value)
    for matrix in model.parameters.matrices:
        if matrix.stratum:
            found[matrix.stratum[0]].add(matrix.stratum[1])
    return {name: _at_least_two(sorted(values)) for name, values in found.items()}


def _at_least_two(values: list[float]) -> list[float]:
    return values if len(values) > 1 else [values[0], abs(values[0] - 1)]


def _layout(model: Model) -> dict[str, Sequence[float]]:
    subject, record = np.divmod(np.arange(_SUBJECTS * _RECORDS), _RECORDS)
    step = model.chain.transition.step if model.chain else None
    start = (model.chain.initial.at if model.chain else None) or 0
    layout = {"ID": subject + 1, "TIME": start + record * (step if isinstance(step, float) else 1)}
    if model.kinetics:
        dose = 1 * (record == 0)
        layout |= {"AMT": 100 * dose, "EVID": dose, "MDV": dose, "CMT": 0 * dose}
    return {name: values.tolist() for name, values in layout.items()}
