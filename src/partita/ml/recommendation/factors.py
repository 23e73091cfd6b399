"""Half a step of ALS: with one side's factors fixed, each row of the other is a small ridge regression."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense
from partita.dataset.batches import Request
from partita.dataset.lockstep import run_shared
from partita.dataset.orders import Made, Site
from partita.dataset.parts import Parts
from partita.dataset.rows.columns import DataError, read_only
from partita.kernels.jit import host_address
from partita.kernels.memory import address_of, aligned_zeros
from partita.kernels.regressions import OVERRUN, NormalEquations
from partita.kernels.stage import round_up
from partita.ml.calling import call_kernel
from partita.ml.native import summing_kernel

_CHUNK = 256  # ratings whose factors stay in cache
_SINGULAR = 1e-13
_CHANGES = 10  # of the free variables, for each; only rounding could use them up


class Loss(NamedTuple):
    penalty: float  # for each rating
    implicit: bool
    alpha: float
    nonnegative: bool


def best_factors(groups: Parts, side: int, fixed: Dense, loss: Loss) -> Dense:
    """Those of the users (side 0) or of the items, in one pass."""
    with np.errstate(all="ignore"):
        common = fixed.T @ fixed if loss.implicit else np.zeros((fixed.shape[1],) * 2)
    factors = np.concatenate(run_shared(Request(partial(_solved, side, fixed, common, loss), [groups]))[1])
    if not np.isfinite(factors).all():
        raise DataError("the ratings are so large that their squares overflow; scale them down")
    return factors


def _solved(side: int, fixed: Dense, common: Dense, loss: Loss, site: Site, groups: Any) -> Made:
    (starts, others, ratings), rank = map(read_only, groups[side]), fixed.shape[1]
    size = round_up(rank + OVERRUN, OVERRUN)
    table, system = np.append(fixed, np.zeros(OVERRUN)), aligned_zeros((size + 2, size))
    alpha, factors = np.array([loss.alpha]), np.zeros((len(starts) - 1, rank))
    addresses = map(address_of, (table, others, ratings, system, system[size:], alpha))
    frame = np.array([host_address(NormalEquations(loss.implicit)), rank, size, *addresses], np.int64)
    _regress(
        frame,
        starts,
        ratings,
        read_only(common),
        loss.penalty,
        loss.implicit,
        loss.nonnegative,
        system,
        factors,
    )
    return Made(partial=factors)


@summing_kernel
def _regress(
    frame: Any,
    starts: Any,
    ratings: Dense,
    common: Dense,
    penalty: float,
    implicit: bool,
    nonnegative: bool,
    system: Dense,
    factors: Dense,
) -> None:
    """`system` gets the lower triangle of the normal equations, with their right side as one more line."""
    rank, right = len(common), system[-2]
    work, free = np.zeros((rank + 2, rank)), np.empty(rank, np.bool_)
    for row in range(len(factors)):
        for a in range(rank):
            right[a] = 0.0
            for b in range(a + 1):
                system[a, b] = common[a, b]
        for first in range(starts[row], starts[row + 1], _CHUNK):
            call_kernel(frame[0], frame.ctypes.data + 8, first, min(_CHUNK, starts[row + 1] - first))
        own = ratings[starts[row] : starts[row + 1]]
        counted = len(own)
        for k in range(len(own) if implicit else 0):
            counted -= own[k] <= 0
        for a in range(rank):
            system[a, a] += penalty * counted
            system[rank, a] = right[a]
        if nonnegative:
            _solve_nonnegative(system, factors[row], work, free)
        else:
            _solve(system, factors[row])


@summing_kernel
def _solve(system: Dense, x: Dense) -> None:
    """By Cholesky, in place. A variable that the earlier ones determine stays 0."""
    rank = len(x)
    for b in range(rank):
        floor, scale = _SINGULAR * system[b, b], 0.0
        for a in range(b, rank + 1):
            rest = system[a, b]
            for k in range(b):
                rest -= system[a, k] * system[b, k]
            if a == b:
                scale = 1 / math.sqrt(rest) if rest > floor else 0.0 * rest
            system[a, b] = scale if a == b else rest * scale
    for b in range(rank - 1, -1, -1):
        x[b] = system[rank, b] * system[b, b]
        for k in range(b):
            system[rank, k] -= x[b] * system[b, k]


@summing_kernel
def _solve_nonnegative(system: Dense, x: Dense, work: Dense, free: Any) -> None:
    """From 0, go towards the free variables' minimum. Fix one that reaches 0, or else free another."""
    rank, goal = len(x), work[-1]
    for a in range(rank):
        free[a] = True
    for _ in range(_CHANGES * rank):
        for b in range(rank):
            for a in range(b, rank + 1):
                work[a, b] = system[a, b] if free[b] and (a == rank or free[a]) else 0.0
        _solve(work, goal)
        share, blocked = 1.0, False
        for a in range(rank):
            if goal[a] < 0:
                share, blocked = min(share, x[a] / (x[a] - goal[a])), True
        for a in range(rank):
            free[a] &= not (goal[a] < 0 and x[a] / (x[a] - goal[a]) <= share)
            x[a] = abs(x[a] + share * (goal[a] - x[a])) if free[a] else 0.0
        if not blocked:
            best, record = -1, 0.0
            for a in range(rank):
                pull = system[rank, a] - _SINGULAR * abs(system[rank, a])
                for b in range(rank):
                    pull -= system[max(a, b), min(a, b)] * x[b]
                if pull > record and not free[a]:
                    best, record = a, pull
            if best < 0:
                return
            free[best] = True
