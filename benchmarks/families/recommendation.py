"""ALS beside MLlib's, with the same settings, on ratings with planted tastes and a long tail of items."""

from functools import partial

import numpy as np
import pandas as pd
from comparing import Comparison, Cost, scaled, spark

from partita import Dataset
from partita.ml import ALS

ROWS, HELD_OUT = scaled(4_000_000), 20_000
THREADS, LOADED, FRAME = "on threads", "on Spark", "on Spark, with our import of the frame"


def ratings(rows, implicit=False):
    """Implicit ones are the pairs that a user likes, each seen once."""
    rng, users, items = np.random.default_rng(0), rows // 100, rows // 400
    left, right = rng.normal(size=(users, 6)), rng.normal(size=(items, 6))
    drawn = 3 * rows if implicit else rows
    X = np.column_stack([rng.integers(users, size=drawn), (items * rng.random(drawn) ** 2).astype(int)])
    y = 3 + np.einsum("ij,ij->i", left[X[:, 0]], right[X[:, 1]]) / 3 + rng.normal(size=drawn) / 2
    return (X[np.sort(np.argsort(-y)[:rows])], np.ones(rows)) if implicit else (X, y)


def prepared(implicit, place):
    X, y = ratings(ROWS + HELD_OUT, implicit)
    table = pd.DataFrame({"user": X[:ROWS, 0], "item": X[:ROWS, 1], "rating": y[:ROWS]})
    frame = spark().createDataFrame(table).repartition(spark().sparkContext.defaultParallelism).cache()
    frame.count()
    ours = {THREADS: table, FRAME: frame}[place] if place != LOADED else Dataset.from_frame(frame, "rating")
    return ours, frame, X[ROWS:], y[ROWS:]


def mllib(implicit, given):
    from pyspark.ml.recommendation import ALS

    cores = spark().sparkContext.defaultParallelism
    return ALS(implicitPrefs=implicit, numUserBlocks=cores, numItemBlocks=cores, seed=0).fit(given[1])


def ours(implicit, given):
    data = given[0] if isinstance(given[0], Dataset) else Dataset.from_frame(given[0], "rating")
    return ALS(implicit_prefs=implicit, random_state=0).fit(data)


def predicted(model, X):
    if isinstance(model, ALS):
        return model.predict(pd.DataFrame(X, columns=["user", "item"]))
    sides = (side.toPandas().set_index("id")["features"] for side in (model.userFactors, model.itemFactors))
    return np.einsum("ij,ij->i", *(np.stack(side[ids]) for side, ids in zip(sides, X.T, strict=True)))


def error(implicit, given, model):
    """The RMSE; or how often a held-out pair scores below the same item with another user."""
    X, y = given[2:]
    if not implicit:
        return np.sqrt(np.mean((predicted(model, X) - y) ** 2))
    return np.mean(predicted(model, X) < predicted(model, np.column_stack([np.roll(X[:, 0], 1), X[:, 1]])))


COMPARISONS = [
    Comparison(
        f"ALS, {'im' if implicit else 'ex'}plicit, {ROWS:,} ratings, {place}",
        partial(prepared, implicit, place),
        partial(ours, implicit),
        {"MLlib": partial(mllib, implicit)},
        partial(error, implicit),
        5,
        tolerance=0.005,
        on_spark=True,
    )
    for implicit, place in ((False, THREADS), (True, THREADS), (False, LOADED), (False, FRAME))
]

COSTS = [
    Cost(
        ALS(random_state=0),
        "n r² + (users + items) r³, for rank r",
        "r",
        ratings,
        why_it_grows="the ratings are shuffled twice over, and a pass moves r numbers a user and item",
    )
]
