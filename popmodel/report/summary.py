"""What is reported of a fit."""

from dataclasses import dataclass
from math import nan

import pandas as pd


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Summary:
    """A fit's figures. `docs/results.md` describes each one."""

    title: str
    method: str
    evaluation: bool
    converged: bool
    seed: int
    seconds: float
    subjects: int
    observations: int
    minus2ll: float
    ofv: float
    ofv_mc_se: float
    parameters: pd.DataFrame
    derived: pd.DataFrame
    shrinkage: pd.DataFrame
    correlations: pd.DataFrame  # Within OMEGA and SIGMA.
    covariance_method: str | None
    high_correlations: pd.DataFrame  # Between estimates.
    steps: pd.DataFrame
    starts: tuple[float, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    unused_options: tuple[str, ...]
    priors: pd.DataFrame
    prior_penalty: float = 0.0
    # The rest are a Gibbs fit's.
    checks: pd.DataFrame
    chains: int = 0
    burn_in: int = 0
    iterations: int = 0
    thin: int = 0
    waic: float = nan
    waic_se: float = nan
    p_waic: float = nan
    dic: float = nan
    p_dic: float = nan
    poorly_identified: tuple[str, ...] = ()
