"""Compiling kernels for this processor, once each, and running them over tiles without the GIL."""

from __future__ import annotations

import ctypes
import threading
import time
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

import llvmlite.binding as llvm

from partita.blocks.locks import fork_safe
from partita.kernels.ir import DOUBLE, Function, Target, module_text
from partita.kernels.stage import Kernel

_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Sweep(NamedTuple):
    """Calls kernels in turn on each tile of a partition.

    Its frame holds the rows of a tile and the number of kernels, then each one's address and the
    offset of its frame in bytes.
    """

    def write(self, fn: Function) -> None:
        tile, kernels = fn.next_constant(), fn.next_constant()
        stop = fn.row + fn.rows
        with fn.loop(fn.row, stop, tile) as row, fn.loop(1, kernels + 1) as index:
            entry = fn.frame + index * (2 * DOUBLE)
            frame = fn.frame + fn.load_int(entry + DOUBLE)
            fn.call_kernel(fn.load_int(entry), frame, row, (stop - row).min(tile))


class Compiler:
    """Machine code lives as long as its compiler."""

    def __init__(self, processor: str, features: str) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        wide = "+avx512dq" in features.split(",")
        self.target = Target(lanes=8, registers=32) if wide else Target(lanes=4, registers=16)
        self.seconds = 0.0
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=processor, features=features, opt=2, jit=True
        )
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._addresses: dict[tuple[type, Kernel], int] = {}
        self._lock = fork_safe(threading.Lock())

    @property
    def kernels(self) -> int:
        return len(self._addresses)

    def addresses(self, kernels: Iterable[Kernel]) -> list[int]:
        keys = [(type(kernel), kernel) for kernel in kernels]
        with self._lock:
            if new := [key for key in dict.fromkeys(keys) if key not in self._addresses]:
                self._addresses.update(zip(new, self._compile([kernel for _, kernel in new]), strict=True))
            return [self._addresses[key] for key in keys]

    def _compile(self, kernels: list[Kernel]) -> list[int]:
        """In one module, since setting LLVM up for one costs as much as a small kernel."""
        started = time.perf_counter()
        functions = {}
        for number, kernel in enumerate(kernels, self.kernels):
            function = functions[f"kernel{time.perf_counter_ns()}_{number}"] = Function(self.target)
            kernel.write(function)
        module = llvm.parse_assembly(module_text(functions))
        module.verify()
        self._engine.add_module(module)
        self._engine.finalize_object()
        self.seconds += time.perf_counter() - started
        return [self._engine.get_function_address(name) for name in functions]


def as_function(address: int) -> Callable[[int, int, int], None]:
    """The kernel at `address`, called with (frame, row, rows)."""
    return _SIGNATURE(address)


_creating = fork_safe(threading.Lock())


def host_compiler() -> Compiler:
    """Two threads must not each make one: the loser's code would be freed while it runs."""
    if _host_compiler.cache_info().currsize:
        return _host_compiler()
    with _creating:
        return _host_compiler()


@lru_cache(maxsize=None, typed=True)  # kernels without fields are equal as tuples
def host_address(kernel: Kernel) -> int:
    """Of one fixed kernel, without the compiler's lock after the first time."""
    return host_compiler().addresses([kernel])[0]


@cache
def _host_compiler() -> Compiler:
    return Compiler(llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
