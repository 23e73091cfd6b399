"""A long short-term memory layer. Arrays are (step, example, unit).

The weights have a row for each feature and then for each unit, and columns for the input, forget and
output gates and then the candidate.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from partita.blocks.matrices import Dense
from partita.blocks.room import check_dense


class History(NamedTuple):
    """What each step computed."""

    outputs: Dense
    cells: Dense
    gates: Dense


class Gradients(NamedTuple):
    inputs: Dense
    weights: Dense
    bias: Dense
    first_output: Dense
    first_cell: Dense


def _flat(by_step: Dense) -> Dense:
    steps, examples, width = by_step.shape
    return by_step.reshape(steps * examples, width)


def _quarters(gates: Dense) -> list[Dense]:
    units = gates.shape[-1] // 4
    return [gates[..., first : first + units] for first in range(0, 4 * units, units)]


def forward(inputs: Dense, weights: Dense, bias: Dense, output: Dense, cell: Dense) -> History:
    steps, examples, features = inputs.shape
    units = output.shape[1]
    check_dense((steps * examples, units), "an lstm with {} outputs", copies=8)
    gates = (_flat(inputs) @ weights[:features] + bias).reshape(steps, examples, 4 * units)
    history = History(np.empty((steps, examples, units)), np.empty((steps, examples, units)), gates)
    for step in range(steps):
        gates[step] += output @ weights[features:]
        squashed = gates[step, :, : 3 * units]
        np.reciprocal(1 + np.exp(-squashed), out=squashed)
        admit, retain, emit, candidate = _quarters(gates[step])
        np.tanh(candidate, out=candidate)
        history.cells[step] = cell = retain * cell + admit * candidate
        history.outputs[step] = output = emit * np.tanh(cell)
    return history


def backward(
    inputs: Dense,
    weights: Dense,
    first_output: Dense,
    first_cell: Dense,
    history: History,
    d_outputs: Dense,
    d_cell: Dense,
) -> Gradients:
    """`d_outputs` is the loss's gradient at each step's output, and `d_cell` at the last cell state."""
    steps, _, features = inputs.shape
    d_gates = np.empty(history.gates.shape)
    d_output = np.zeros(first_output.shape)
    for step in reversed(range(steps)):
        admit, retain, emit, candidate = _quarters(history.gates[step])
        d_admit, d_retain, d_emit, d_candidate = _quarters(d_gates[step])
        squashed = np.tanh(history.cells[step])
        d_output = d_output + d_outputs[step]
        d_cell = d_cell + d_output * emit * (1 - squashed * squashed)
        d_admit[...] = d_cell * candidate * admit * (1 - admit)
        d_retain[...] = d_cell * (history.cells[step - 1] if step else first_cell) * retain * (1 - retain)
        d_emit[...] = d_output * squashed * emit * (1 - emit)
        d_candidate[...] = d_cell * admit * (1 - candidate * candidate)
        d_output = d_gates[step] @ weights[features:].T
        d_cell = d_cell * retain
    earlier_outputs = np.concatenate([first_output[None], history.outputs[:-1]])
    d_flat = _flat(d_gates)
    return Gradients(
        (d_flat @ weights[:features].T).reshape(inputs.shape),
        np.concatenate([_flat(inputs).T @ d_flat, _flat(earlier_outputs).T @ d_flat]),
        d_flat.sum(0, keepdims=True),
        d_output,
        d_cell,
    )
