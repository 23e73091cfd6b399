"""Trees, forests and boosting."""

from functools import cache
from typing import Any

import numpy as np
from comparing import Comparison, Cost, classification, features, regression, scaled, spark, spark_frame
from sklearn import ensemble, tree

from partita import Dataset, ml

HELD_OUT = 200_000
FOREST = {"n_estimators": 20, "max_depth": 12, "random_state": 0}
MLLIB_BINS = 32  # its default, which both sides get


@cache
def table(rows: int = 1_000_000) -> tuple[np.ndarray, ...]:
    """X and y to train on, and to test on. The classes follow a line, a product and two curves."""
    rng, X = np.random.default_rng(1), features(scaled(rows) + HELD_OUT, 28)
    signal = (
        X @ rng.normal(size=28) / 28**0.5 + X[:, 0] * X[:, 1] / 2 + np.sin(2 * X[:, 2]) + abs(X[:, 3]) - 1
    )
    y = (2 * signal + rng.logistic(size=len(X)) > 0).astype(np.int64)
    return X[HELD_OUT:], y[HELD_OUT:], X[:HELD_OUT], y[:HELD_OUT]


def accuracy(given: Any, model: Any) -> float:
    return float((model.predict(given[2]) == given[3]).mean())


def booster(given: Any) -> Any:
    return ml.HistGradientBoostingClassifier(early_stopping=False).fit(*given[:2])


def forest(given: Any) -> Any:
    return ml.RandomForestClassifier(**FOREST).fit(*given[:2])


def lightgbm(given: Any, **settings: Any) -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=-1, verbose=-1, **settings).fit(*given[:2])


def lightgbm_forest(given: Any) -> Any:
    sampling = {"subsample": 0.632, "subsample_freq": 1, "feature_fraction_bynode": 5 / 28}
    shape = {"n_estimators": 20, "max_depth": 12, "num_leaves": 2**12, "min_child_samples": 1}
    return lightgbm(given, boosting_type="rf", **sampling, **shape)


def xgboost(given: Any) -> Any:
    from xgboost import XGBClassifier

    shape = {"n_estimators": 100, "max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide"}
    return XGBClassifier(tree_method="hist", learning_rate=0.1, n_jobs=-1, **shape).fit(*given[:2])


def predicting(work: str, ours: Any, theirs: Any) -> Comparison:
    """Both are fitted on a part of the rows, which is enough to fill their trees."""

    def prepare() -> tuple[Any, ...]:
        X, y = table()[:2]
        return X, y, *(fit((X[: len(X) // 3], y[: len(X) // 3])) for fit in (ours, theirs))

    return Comparison(
        work,
        prepare,
        lambda given: given[2].predict_proba(given[0]),
        {"LightGBM": lambda given: given[3].predict_proba(given[0])},
        lambda given, shares: float((shares.argmax(axis=1) == given[1])[len(shares) // 3 :].mean()),
        target=1,
        tolerance=0.003,
        higher_is_better=True,
    )


def on_spark() -> tuple[Any, ...]:
    X, y, other_X, other_y = table()
    data = Dataset.from_arrays(X, y, engine=spark(), partitions=spark().sparkContext.defaultParallelism)
    return data, spark_frame(X, y), other_X, other_y


def mllib_forest(given: Any) -> Any:
    from pyspark.ml.classification import RandomForestClassifier

    settings = {
        "numTrees": 20,
        "maxDepth": 12,
        "maxBins": MLLIB_BINS,
        "featureSubsetStrategy": "5",
        "seed": 0,
    }
    return RandomForestClassifier(**settings, maxMemoryInMB=1024, cacheNodeIds=True).fit(given[1])


def accuracy_on_spark(given: Any, model: Any) -> float:
    if isinstance(model, ml.Estimator):
        return accuracy(given, model)
    return model.transform(spark_frame(*given[2:])).where("prediction = label").count() / HELD_OUT


EQUAL = {"tolerance": 0.003, "higher_is_better": True}
COMPARISONS = [
    Comparison(
        "Boosting, 100 trees of 31 leaves, 1e6 x 28",
        table,
        booster,
        {
            "LightGBM, by rows": lambda given: lightgbm(given, force_row_wise=True),
            "LightGBM, by columns": lambda given: lightgbm(given, force_col_wise=True),
            "XGBoost": xgboost,
        },
        accuracy,
        target=1,
        **EQUAL,
    ),
    Comparison(
        "Forest, 20 trees of depth 12, 1e6 x 28",
        table,
        forest,
        {"scikit-learn": lambda given: ensemble.RandomForestClassifier(n_jobs=-1, **FOREST).fit(*given[:2])},
        accuracy,
        target=5,
        **EQUAL,
    ),
    predicting("Predicting with 100 boosted trees, 1e6 x 28", booster, lightgbm),
    predicting("Predicting with a forest of 20 trees of depth 12, 1e6 x 28", forest, lightgbm_forest),
    Comparison(
        f"Forest, 20 trees of depth 12, {MLLIB_BINS} bins, 1e6 x 28, on Spark",
        on_spark,
        lambda given: ml.RandomForestClassifier(max_bins=MLLIB_BINS, **FOREST).fit(given[0]),
        {"MLlib": mllib_forest},
        accuracy_on_spark,
        target=3,
        on_spark=True,
        **EQUAL,
    ),
]

FULL = "a tree with no limit has a leaf for every few rows"
BOOSTING = {"max_iter": 20, "early_stopping": False}
COSTS = [
    Cost(
        getattr(ml, family + kind)(**settings),
        training,
        predicting_a_row,
        data,
        why_it_grows="" if settings else FULL,
        small_peer=getattr(module, family + kind)(**settings),
    )
    for module, family, settings, training, predicting_a_row in (
        (tree, "DecisionTree", {"max_depth": 4}, "n p depth", "depth"),
        (tree, "DecisionTree", {}, "n p depth", "depth"),
        (ensemble, "RandomForest", {"n_estimators": 20, "max_depth": 4}, "trees n p depth", "trees depth"),
        (ensemble, "HistGradientBoosting", BOOSTING, "trees n p log(leaves)", "trees depth"),
    )
    for kind, data in (("Classifier", classification), ("Regressor", regression))
]
