"""Recurrent layers. A sequence is a row, with its steps side by side."""

from __future__ import annotations

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Dense, shape_text
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import check_shape
from partita.numerics import lstm


def _by_step(sequences: Dense, steps: int) -> Dense:
    examples, cols = sequences.shape
    return np.ascontiguousarray(sequences.reshape(examples, steps, cols // steps).swapaxes(0, 1))


def _by_example(by_step: Dense) -> Dense:
    steps, examples, width = by_step.shape
    return by_step.swapaxes(0, 1).reshape(examples, steps * width)


def _checked_inputs(X: Dense, W: Dense, b: Dense, out0: Dense, c0: Dense) -> Dense:
    units = W.shape[1] // 4
    features = len(W) - units
    if W.shape[1] % 4 or min(units, features, X.shape[1]) < 1 or X.shape[1] % features:
        raise PartitaError(
            "lstm needs sequences of N x T*D and weights of D+M x 4*M, "
            f"not {shape_text(X.shape)} and {shape_text(W.shape)}"
        )
    check_shape(b, (1, 4 * units), "the bias of lstm")
    check_shape(out0, (len(X), units), "the first output of lstm")
    check_shape(c0, (len(X), units), "the first cell state of lstm")
    return _by_step(X, X.shape[1] // features)


@builtin("lstm")
def forward(
    X: Dense, W: Dense, b: Dense, out0: Dense, c0: Dense, return_sequences: bool, /
) -> tuple[Dense, Dense, Dense, Dense, Dense]:
    """The output of every step or the last, the last cell state, and three caches for `lstm_backward`."""
    history = lstm.forward(_checked_inputs(X, W, b, out0, c0), W, b, out0, c0)
    outputs, cells, gates = (part.reshape(len(part), part[0].size) for part in history)
    out = _by_example(history.outputs) if return_sequences else history.outputs[-1].copy()
    return out, history.cells[-1].copy(), outputs, cells, gates


@builtin("lstm_backward")
def backward(
    X: Dense,
    W: Dense,
    b: Dense,
    out0: Dense,
    c0: Dense,
    given_sequences: bool,
    dout: Dense,
    dc: Dense,
    cache_out: Dense | None = None,
    cache_c: Dense | None = None,
    cache_ifog: Dense | None = None,
    /,
) -> tuple[Dense, Dense, Dense, Dense, Dense]:
    """[dX, dW, db, dout0, dc0] of `lstm`. Without its caches, the steps are run again."""
    inputs = _checked_inputs(X, W, b, out0, c0)
    steps, (examples, units) = len(inputs), out0.shape
    check_shape(dout, (examples, units * steps if given_sequences else units), "the gradient of the output")
    check_shape(dc, (examples, units), "the gradient of the cell state")
    if cache_out is None or cache_c is None or cache_ifog is None:
        history = lstm.forward(inputs, W, b, out0, c0)
    else:
        parts = []
        for cache, width in (cache_out, units), (cache_c, units), (cache_ifog, 4 * units):
            check_shape(cache, (steps, examples * width), "a cache of lstm")
            parts.append(cache.reshape(steps, examples, width))
        history = lstm.History(*parts)
    if given_sequences:
        d_outputs = _by_step(dout, steps)
    else:
        d_outputs = np.zeros((steps, examples, units))
        d_outputs[-1] = dout
    d = lstm.backward(inputs, W, out0, c0, history, d_outputs, dc)
    return _by_example(d.inputs), d.weights, d.bias, d.first_output, d.first_cell
