"""SciPy's special functions, made callable from generated code."""

import ctypes
from functools import cache

# The number of arguments of each. SciPy's C functions take a further integer, which is ignored.
SPECIAL = {
    "ndtri": 1,
    "stdtr": 2,
    "stdtrit": 2,
    "gammainc": 2,
    "gammaincc": 2,
    "gammaincinv": 2,
    "betainc": 3,
    "betaincinv": 3,
}


def symbol(name: str) -> str:
    return f"popmodel_{name}"


@cache
def register(name: str) -> None:
    """Let code that calls `symbol(name)` link."""
    from llvmlite import binding
    from numba.extending import get_cython_function_address
    from scipy.special import cython_special

    signature = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    # A function that takes several types is exported once for each, under a numbered name.
    wanted = f"double ({'double, ' * SPECIAL[name]}int ".encode()
    capsules = cython_special.__pyx_capi__
    candidates = (name, *(f"__pyx_fuse_{k}{name}" for k in range(3)))
    exported = next(
        candidate
        for candidate in candidates
        if candidate in capsules and signature(capsules[candidate]).startswith(wanted)
    )
    address = get_cython_function_address(cython_special.__name__, exported)
    binding.add_symbol(symbol(name), address)
