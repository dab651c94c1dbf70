"""NONMEM's predictions and residuals, by the names that tables give them."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from popmodel.compiler.engine import Engine, Predictions
from popmodel.model.arrays import Bools, Floats
from popmodel.model.model import DIAGNOSTICS
from popmodel.model.parameters import lower_factor
from popmodel.model.statements import assigned_variables
from popmodel.nonmem.residuals import Weighing
from popmodel.nonmem.sampled import Draws


class _Kind(NamedTuple):
    conditional: bool  # At the subject's ETAs, and otherwise at zero.
    # What counts as error: EPS; ETA too, to first order; or also their product.
    error: Literal["EPS", "ETA", "BOTH"]


# A prediction, its residual and its weighted residual, and any other names for the three.
_KINDS = {
    "NIPRED NIRES NIWRES IPREDI IRESI IWRESI IPRD IRS IWRS": _Kind(False, "EPS"),
    "NPRED NRES NWRES": _Kind(False, "ETA"),
    "PRED RES WRES PREDI RESI WRESI": _Kind(False, "BOTH"),
    "CIPRED CIRES CIWRES CIPREDI CIRESI CIWRESI": _Kind(True, "EPS"),
    "CPRED CRES CWRES": _Kind(True, "ETA"),
    "CPREDI CRESI CWRESI": _Kind(True, "BOTH"),
}
_LINEARISED = {
    name: (kind, ("PRED", "RES", "WRES")[k % 3])
    for names, kind in _KINDS.items()
    for k, name in enumerate(names.split())
}
WEIGHTED = frozenset(name for name in DIAGNOSTICS if "WR" in name or name.startswith("NPD"))


class Diagnostics:
    """Residuals are 0 on a record that is no observation of a normal Y."""

    def __init__(self, engine: Engine, values: Floats, etas: Floats) -> None:
        """In a mixture, `etas` end with the subject's class, which holds throughout."""
        self._engine, self._values, self._etas = engine, values, etas
        self.typical = etas.copy()
        self.typical[:, : engine.eta_count] = 0

    def __getitem__(self, name: str) -> Floats:
        with np.errstate(all="ignore"):
            return (
                self._linearised(*_LINEARISED[name]) if name in _LINEARISED else self._drawn(name)
            )

    def _linearised(self, kind: _Kind, item: str) -> Floats:
        found = self._at_etas if kind.conditional else self._at_zero
        prediction = found.mean
        if kind.conditional and kind.error != "EPS":
            etas = self._etas[self._engine.dataset.subject_of, : self._engine.eta_count]
            prediction = prediction - (found.slopes * etas).sum(axis=1)
        if item == "PRED":
            return prediction
        residuals = self._residuals(prediction)
        if item == "WRES":
            shared = found.slopes[self._used] @ self._factor("OMEGA")
            shared = shared[:, :0] if kind.error == "EPS" else shared
            noise = self._noise(found, products=kind.error == "BOTH")
            residuals = self._weighing.whitened(residuals[:, None], shared, noise)[:, 0]
        return self._on_records(residuals)

    def _drawn(self, name: str) -> Floats:
        draws = self._draws
        match name:
            case "EPRED":
                return draws.mean
            case "ERES":
                return self._on_records(self._residuals(draws.mean))
            case "EWRES":
                return self._on_records(draws.weighted())
            case "ECWRES":
                return self._on_records(draws.weighted(self._noise(self._at_etas, products=False)))
        return self._on_records(draws.npde if name == "NPDE" else draws.npd)

    def _noise(self, found: Predictions, products: bool) -> Floats:
        """Each observation's loadings on independent errors of variance one."""
        sigma = self._factor("SIGMA")
        loadings = found.eps_slopes[self._used] @ sigma
        if not products:
            return loadings
        mixed = sigma.T @ found.mixed_slopes[self._used] @ self._factor("OMEGA")
        return np.hstack([loadings, *mixed.swapaxes(0, 1)])

    def _residuals(self, prediction: Floats) -> Floats:
        return (self._engine.dataset.columns.get("DV", 0.0) - prediction)[self._used]

    def _on_records(self, residuals: Floats) -> Floats:
        column = np.zeros(len(self._used))
        column[self._used] = residuals
        return column

    def _factor(self, kind: str) -> Floats:
        return lower_factor(self._values[self._engine.model.parameters.covariance_places(kind)])

    @cached_property
    def _at_zero(self) -> Predictions:
        return self._engine.predictions(self._values, self.typical)

    @cached_property
    def _at_etas(self) -> Predictions:
        return self._engine.predictions(self._values, self._etas)

    @cached_property
    def _draws(self) -> Draws:
        return Draws(self._engine, self._values, self.typical, self._used, self._weighing)

    @cached_property
    def _weighing(self) -> Weighing:
        dataset, inputs = self._engine.dataset, self._engine.inputs
        groups = np.arange(dataset.records)
        if "L2" in dataset.columns:
            groups = np.cumsum(inputs.column("new L2"), dtype=np.int64)[inputs.timeline.real]
        cholesky = any(table.cholesky for table in self._engine.model.tables)
        return Weighing(dataset.subject_of[self._used], groups[self._used], cholesky)

    @cached_property
    def _used(self) -> Bools:
        """As in NONMEM, one observation under F_FLAG costs a subject its residuals, unless it
        has MDVRES=1."""
        engine, dataset, normal = self._engine, self._engine.dataset, self._at_zero.normal
        assigned, kept = assigned_variables(engine.model.pred), np.ones_like(normal)
        if "MDVRES" in assigned:
            kept = engine.tabulate([assigned["MDVRES"]], self._values, self.typical)[:, 0] == 0
        if "F_FLAG" in assigned and not engine.model.emission:
            spoils = dataset.observable & ~normal & kept
            kept &= ~np.logical_or.reduceat(spoils, dataset.starts[:-1])[dataset.subject_of]
        return normal & kept
