"""Numba's decorators, tied to popmodel's cache.

Numba's own cache goes stale when a callee in another file changes, fails on a damaged file, and
loads its whole compiler even on a hit, which takes as long as a small fit.
"""

import pickle
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from popmodel.runtime import cache

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
WARM_UP = "Compiling popmodel's numerical routines for this processor. This happens only once."


class _Cache(NullCache):  # type: ignore[misc]
    def __init__(self, identity: str, news: str) -> None:
        self._identity, self._news = identity, news

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        self._processor = target_context.codegen().magic_tuple()
        payload = cache.load(self._key(sig))
        if payload is None:
            cache.tell(self._news)
            return None
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        cache.store(self._key(sig), dumps(cres._reduce()))

    def _key(self, sig: Any) -> str:
        return repr((self._identity, sig, self._processor, numba.__version__, sys.version))


def identity_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__} {cache.source_digest(function.__module__)}"


def driver(function: Function) -> Function:
    """A numba function that Python calls. It releases the GIL."""
    dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    dispatcher._cache = _Cache(identity_of(function), WARM_UP)
    dispatcher._compile_for_args = cache.loading()(dispatcher._compile_for_args)
    return cast(Function, dispatcher)


def routine(function: Function) -> Function:
    """A numba function that only other numba functions call."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))


def leaf(function: Function) -> Function:
    """A `routine` that makes and returns no array, and so is spared counting references."""
    return cast(Function, numba.extending.register_jitable(_nrt=False, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A `leaf` that is copied into each caller, where a constant argument unrolls its loops."""
    decorate = numba.extending.register_jitable(_nrt=False, forceinline=True, **_OPTIONS)
    return cast(Function, decorate(function))


def callback(function: Callable[..., None], signature: Any, identity: str, news: str) -> Any:
    """A `numba.cfunc`, cached under an identity that must determine its code.

    Its own arithmetic is never reordered.
    """
    compiled = CFunc(
        function, (signature.args, signature.return_type), {}, {"error_model": "numpy"}
    )
    compiled._cache = _Cache(identity, news)
    with cache.loading():
        compiled.compile()
    return compiled
