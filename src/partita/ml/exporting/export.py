"""`to_onnx`: a model's inputs, its outputs and its file."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from partita.extras import require
from partita.io.outputs import write_whole
from partita.ml.exporting.features import Column, Features, TextInMatrixError, columns_of, numbers
from partita.ml.exporting.graph import Graph, Port
from partita.ml.exporting.protos import model_proto
from partita.ml.exporting.registry import Prediction, predicted, transformed

_MATRIX = "X"


def to_onnx(
    model: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    gap_text: str = "",
    storage_options: Mapping[str, Any] | None = None,
) -> Any:
    """A fitted estimator or pipeline as an `onnx.ModelProto` in doubles, which is also written to `path`.

    Named columns are an input each, and unnamed numbers are one matrix `X`. In text, `gap_text` is a gap.
    What has no exact form is refused, and a failure leaves any old file as it was.
    """
    require("onnx")
    if not (path is None or isinstance(path, str | os.PathLike)):
        raise TypeError(f"to_onnx takes a model and then a path, but the path is a {type(path).__name__}")
    if not isinstance(gap_text, str):
        raise TypeError(f"gap_text must be text, not {gap_text!r}")
    check_is_fitted(model)
    proto = _converted(model, gap_text)
    if path is not None:
        write_whole(path, lambda file: file.write(proto.SerializeToString()), storage_options)
    return proto


def _converted(model: Any, gap_text: str) -> Any:
    reader = _first_reader(model)
    names, width = getattr(reader, "feature_names_in_", None), int(getattr(reader, "n_features_in_", 0))
    if names is None:
        graph = Graph([_MATRIX], gap_text)
        graph.inputs[_MATRIX] = Port(np.float64, (width,))
        with suppress(TextInMatrixError):
            return _finished(graph, model, columns_of(_MATRIX, width, is_input=True))
    names = [f"x{place}" for place in range(width)] if names is None else list(map(str, names))
    return _finished(Graph(names, gap_text), model, [Column(name, name, is_input=True) for name in names])


def _first_reader(model: Any) -> Any:
    """The estimator that knows the columns; a pipeline may begin with "passthrough"."""
    model = getattr(model, "best_estimator_", model)
    steps = [step for _, step in getattr(model, "steps", ()) if hasattr(step, "fit")]
    return _first_reader(steps[0]) if steps else model


def _finished(graph: Graph, model: Any, features: Features) -> Any:
    notes = {"gap_text": graph.gap_text}
    if hasattr(model, "predict") or not hasattr(model, "transform"):
        notes |= _give_prediction(graph, predicted(graph, model, features))
    else:
        result = transformed(graph, model, features)
        graph.give("features", numbers(graph, result), Port(np.float64, (len(result),)))
    order = list(dict.fromkeys(column.tensor for column in features))
    return model_proto(graph, type(model).__name__, order, notes)


def _give_prediction(graph: Graph, result: Prediction) -> dict[str, str]:
    if result.classes is None:
        graph.give("prediction", result.values, Port(result.kind, result.shape))
        notes, each_class = {}, result.shape
    else:
        labels = _as_labels(result.classes)
        graph.give("prediction", graph.op("Gather", labels, result.values), Port(labels.dtype))
        notes, each_class = {"classes": json.dumps(labels.tolist())}, labels.shape
    if result.probabilities:
        graph.give("probabilities", result.probabilities, Port(np.float64, each_class))
    if result.scores and result.classes is not None and each_class == (2,):
        graph.give("scores", graph.column(result.scores, 0), Port(np.float64))
    elif result.scores:
        graph.give("scores", result.scores, Port(np.float64, each_class))
    return notes


def _as_labels(classes: Any) -> Any:
    """Numbers and booleans keep their type. ONNX has no dates, so all else is text."""
    if classes.dtype == object and not isinstance(classes[0], str):
        classes = np.array(classes.tolist())
    if classes.dtype.kind in "biuf":
        return classes
    return np.array([own.decode() if isinstance(own, bytes) else str(own) for own in classes], object)
