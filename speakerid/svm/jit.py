"""How the solvers are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Without reference counts, taking a row of a matrix is free and compiling is quicker.
_LEAN = {"_nrt": False, "fastmath": {"contract", "reassoc", "nsz"}}

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:12]


def compiled(function: Function, **options: Any) -> Function:
    """Native code that releases the GIL, kept on disk if any folder will take it."""
    # Numba sees a change only in the function's own file, and not in what that function calls.
    # It names its cache after the function, so the name carries a digest of all the sources.
    function.__qualname__ += f"_{_VERSION}"
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, njit(cache=True, **options)(function))
    except RuntimeError:  # Numba found no folder to write to.
        return cast(Function, njit(**options)(function))


def native(function: Function) -> Function:
    """The same for a routine that allocates nothing and may add in any order."""
    return compiled(function, **_LEAN)


def inner(function: Function) -> Function:
    """A routine that is compiled into the native ones that call it, and cached with them."""
    return register_jitable(error_model="numpy", **_LEAN)(function)
