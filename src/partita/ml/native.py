"""The decorators for the estimators' fixed loops, which Numba compiles on first use and keeps on disk."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

from partita.blocks.locks import fork_safe
from partita.ml.kernel_cache import KernelCache

Loop = TypeVar("Loop", bound=Callable[..., Any])

fork_safe(global_compiler_lock._lock)


def kernel(loop: Loop) -> Loop:
    """IEEE arithmetic in the order written, without the GIL. Nothing checks its indices."""
    return _compiled(loop, set())


def summing_kernel(loop: Loop) -> Loop:
    """A `kernel` whose sums may be reordered into vectors and fused with products. NaN still spreads."""
    return _compiled(loop, {"reassoc", "contract"})


def _compiled(loop: Loop, liberties: set[str]) -> Loop:
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=liberties)(loop)
    compiled._cache = KernelCache(loop, repr(sorted(liberties)))
    return cast(Loop, compiled)
