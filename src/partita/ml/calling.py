"""Calling Partita's own native kernels from Numba's loops."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def call_kernel(typing: Any, address: Any, frame: Any, row: Any, rows: Any) -> Any:
    """Run the kernel of `partita.kernels` that is at `address`."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 3)
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.void(*[types.int64] * 4), write
