"""A Gibbs fit's draws: as a table, and for ArviZ."""

from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from popmodel.estimation.estimate import Posterior
from popmodel.model.diagnostics import Diagnostic, InputError
from popmodel.model.parameters import Parameters

INDEX = ["chain", "draw"]  # In lower case, so that no derived quantity has either name.


def draws_frame(parameters: Parameters, posterior: Posterior) -> pd.DataFrame:
    columns: dict[str, Any] = dict(
        zip(INDEX, np.indices(posterior.draws.shape[:2]) + 1, strict=True)
    )
    for place, entry in enumerate(parameters.entries):
        if not entry.fixed:
            columns[entry.name] = posterior.draws[:, :, place]
    return pd.DataFrame({name: x.ravel() for name, x in (columns | posterior.derived).items()})


def for_arviz(draws: pd.DataFrame | None) -> Any:
    if draws is None:
        raise InputError(Diagnostic("to_arviz", "this fit has no draws", "use METHOD=GIBBS"))
    try:
        arviz = import_module("arviz")
    except ImportError as error:
        raise InputError(Diagnostic("to_arviz", "ArviZ is missing", "pip install arviz")) from error
    chains = draws["chain"].nunique()
    posterior = {
        name: x.to_numpy().reshape(chains, -1) for name, x in draws.drop(columns=INDEX).items()
    }
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(posterior=posterior)
    return arviz.from_dict({"posterior": posterior})
