"""The models that `train` offers. Help lists them, so this loads nothing heavy."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple


class Model(NamedTuple):
    """Names in `partita.ml`, and how the columns are prepared. `defaults` go to whichever takes them."""

    estimators: Mapping[str, str]
    features: Literal["as they are", "sparse", "dense"]
    defaults: Mapping[str, Any] = {}

    @property
    def max_categories(self) -> int:
        """A tree has 255 bins a column, of which gaps and rare categories take one each."""
        return {"as they are": 253, "sparse": 20_000, "dense": 100}[self.features]

    @property
    def max_words(self) -> int:
        return 20_000 if self.features == "sparse" else 300


def _both(stem: str) -> dict[str, str]:
    return {"classification": f"{stem}Classifier", "regression": f"{stem}Regressor"}


MODELS = {
    "forest": Model(_both("RandomForest"), "as they are"),
    "boosting": Model(_both("HistGradientBoosting"), "as they are"),
    "tree": Model(_both("DecisionTree"), "as they are"),
    "linear": Model(
        {"classification": "LogisticRegression", "regression": "Ridge"}, "sparse", {"max_iter": 1000}
    ),
    "svm": Model({"classification": "SVC", "regression": "SVR"}, "dense"),
    "neighbours": Model(_both("KNeighbors"), "dense"),
    "mlp": Model(_both("MLP"), "dense"),
    # A category that one class lacks has no variance there, and would outweigh all the other columns.
    "bayes": Model({"classification": "GaussianNB"}, "dense", {"var_smoothing": 0.02}),
    "kmeans": Model({"clustering": "KMeans"}, "dense"),
}
# What takes a model's place if a column holds free text, whose words are far from normally distributed.
FOR_TEXT = {"bayes": Model({"classification": "BernoulliNB"}, "sparse")}
_SYNONYMS = {
    "randomforest": "forest",
    "gbt": "boosting",
    "logistic": "linear",
    "ridge": "linear",
    "neighbors": "neighbours",
    "knn": "neighbours",
    "naivebayes": "bayes",
}


def model_name(text: str) -> str:
    name = text.lower().replace("-", "").replace("_", "")
    if _SYNONYMS.get(name, name) not in MODELS:
        raise argparse.ArgumentTypeError(f"there is no model {text!r}; choose {', '.join(MODELS)}")
    return _SYNONYMS.get(name, name)
