"""Shifting, scaling and normalising the channels of images. These are formulas, and fuse."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from partita.algebra import Algebra, Matrix
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Dense, shape_text
from partita.graph.aggregates import COL_SUMS
from partita.graph.cellwise import ADD, MULTIPLY, SUBTRACT, Cellwise
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import check_shape

if TYPE_CHECKING:
    from partita.language.session import Session


class _Channels:
    """The channels of X, given named columns that have a value for each."""

    def __init__(self, algebra: Algebra, X: Matrix, **columns: Dense) -> None:
        self._algebra = algebra
        self._count = len(next(iter(columns.values())))
        for name, column in columns.items():
            check_shape(column, (self._count, 1), name)
        if not self._count or X.shape[1] % self._count:
            raise PartitaError(f"a {shape_text(X.shape)} matrix cannot have {self._count:,} equal channels")
        self._pixels = X.shape[1] // self._count
        self.cells = X.shape[0] * self._pixels

    def apply(self, op: Cellwise, X: Matrix, column: Dense) -> Matrix:
        return self._algebra.apply(op, X, column.repeat(self._pixels)[None, :])

    def sums(self, *matrices: Matrix) -> list[Dense]:
        totals = [self._algebra.apply(COL_SUMS, X) for X in matrices]
        self._algebra.force(*totals)
        by_channel = [self._algebra.dense(total).reshape(self._count, self._pixels) for total in totals]
        return [total.sum(1, keepdims=True) for total in by_channel]


@builtin("bias_add")
def bias_add(session: Session, input: Matrix, bias: Dense, /) -> Matrix:
    """Each channel of each image plus its value in the column `bias`."""
    return _Channels(session.algebra, input, bias=bias).apply(ADD, input, bias)


@builtin("bias_multiply")
def bias_multiply(session: Session, input: Matrix, bias: Dense, /) -> Matrix:
    """Each channel of each image times its value in the column `bias`."""
    return _Channels(session.algebra, input, bias=bias).apply(MULTIPLY, input, bias)


@builtin("batch_norm2d")
def batch_norm(
    session: Session,
    X: Matrix,
    gamma: Dense,
    beta: Dense,
    ema_mean: Dense,
    ema_var: Dense,
    mode: str,
    epsilon: float,
    mu: float,
    /,
) -> tuple[Matrix, Dense, Dense, Dense, Dense]:
    """[out, ema_mean, ema_var, mean, 1 / sd]: channels normalised by the batch ("train") or the averages."""
    if mode.lower() not in ("train", "test"):
        raise PartitaError(f'the mode of batch_norm2d must be "train" or "test", not "{mode}"')
    channels = _Channels(session.algebra, X, gamma=gamma, beta=beta, ema_mean=ema_mean, ema_var=ema_var)
    training = mode.lower() == "train"
    mean = channels.sums(X)[0] / channels.cells if training else ema_mean
    centred, variance = channels.apply(SUBTRACT, X, mean), ema_var
    if training:
        variance = channels.sums(session.algebra.apply(MULTIPLY, centred, centred))[0] / channels.cells
        ema_mean, ema_var = mu * ema_mean + (1 - mu) * mean, mu * ema_var + (1 - mu) * variance
    inverse_sd = 1 / np.sqrt(variance + epsilon)
    out = channels.apply(ADD, channels.apply(MULTIPLY, centred, gamma * inverse_sd), beta)
    return out, ema_mean, ema_var, mean, inverse_sd


@builtin("batch_norm2d_backward")
def batch_norm_gradient(
    session: Session,
    X: Matrix,
    dout: Matrix,
    gamma: Dense,
    epsilon: float,
    cache_mean: Dense,
    cache_inv_var: Dense,
    /,
) -> tuple[Matrix, Dense, Dense]:
    """[dX, dgamma, dbeta] of `batch_norm2d` in training, given its last two results."""
    check_shape(dout, (X.shape[0], X.shape[1]), "the gradient of the output")
    channels = _Channels(session.algebra, X, gamma=gamma, cache_mean=cache_mean, cache_inv_var=cache_inv_var)
    normal = channels.apply(MULTIPLY, channels.apply(SUBTRACT, X, cache_mean), cache_inv_var)
    d_gamma, d_beta = channels.sums(session.algebra.apply(MULTIPLY, dout, normal), dout)
    explained = channels.apply(MULTIPLY, normal, d_gamma / channels.cells)
    residual = session.algebra.apply(SUBTRACT, dout, channels.apply(ADD, explained, d_beta / channels.cells))
    return channels.apply(MULTIPLY, residual, gamma * cache_inv_var), d_gamma, d_beta
