"""Whether a loaded estimator's attributes fit together, found by applying it to no rows."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from partita.blocks.errors import PartitaError
from partita.dataset.rows.columns import ArrayColumns
from partita.ml.base import Estimator

_METHODS = ("predict", "predict_proba", "decision_function", "transform")


def rehearse(estimator: Estimator, most_columns: int) -> None:
    """Raises what its methods make of a missing attribute, or of one with the wrong type or shape.

    A sound model must never fail here. So this is only for one that takes numbers, which every estimator
    must take in empty parts, and our own errors or a missing frame library say nothing against it.
    With no rows, no setting can ask for much time, and `most_columns` bounds what is made for each column.
    """
    state = vars(estimator)
    if "traffic_" not in state or not 0 < state.get("n_features_in_", 0) <= most_columns:
        return
    if estimator._takes.text or estimator._takes.documents:
        return
    layout = estimator._layout()
    no_rows = ArrayColumns(np.empty((0, layout.width)), layout.names)
    for method in _METHODS:
        if hasattr(estimator, method):
            with suppress(PartitaError, ImportError), np.errstate(all="ignore"):
                getattr(estimator, method)(no_rows)
