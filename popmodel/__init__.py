"""Population models and mixed hidden Markov models from NONMEM-style model files."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from popmodel.api.bias import bias as bias
    from popmodel.api.check import Check as Check
    from popmodel.api.check import check as check
    from popmodel.api.example import example as example
    from popmodel.api.fit import fit as fit
    from popmodel.api.load import load as load
    from popmodel.api.mcmp import mcmp as mcmp
    from popmodel.api.simulate import simulate as simulate
    from popmodel.api.sse import sse as sse
    from popmodel.api.translate import Translation as Translation
    from popmodel.api.translate import translate as translate
    from popmodel.language.parse import parse as parse
    from popmodel.model.diagnostics import InputError as InputError
    from popmodel.model.model import Model as Model
    from popmodel.results.bias import BiasStudy as BiasStudy
    from popmodel.results.fit import Fit as Fit
    from popmodel.results.simulated import SimulatedData as SimulatedData
    from popmodel.results.study import McmpStudy as McmpStudy
    from popmodel.results.study import SseStudy as SseStudy

__version__ = "0.1.0"

# Each name is imported when it is first used, so that `popmodel --help` need not load NumPy.
_MODULES = {
    "BiasStudy": "results.bias",
    "Check": "api.check",
    "Fit": "results.fit",
    "InputError": "model.diagnostics",
    "McmpStudy": "results.study",
    "Model": "model.model",
    "SimulatedData": "results.simulated",
    "SseStudy": "results.study",
    "Translation": "api.translate",
    "bias": "api.bias",
    "check": "api.check",
    "example": "api.example",
    "fit": "api.fit",
    "load": "api.load",
    "mcmp": "api.mcmp",
    "parse": "language.parse",
    "simulate": "api.simulate",
    "sse": "api.sse",
    "translate": "api.translate",
}
__all__ = list(_MODULES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:  # Type checkers would take it to mean that any name exists.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'popmodel' has no attribute {name!r}")
        return getattr(import_module(f"popmodel.{_MODULES[name]}"), name)
