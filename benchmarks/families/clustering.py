"""k-means, bisecting k-means and mixtures."""

from functools import partial

import numpy as np
from comparing import Comparison, Cost, blobs, features, scaled, spark, spark_frame
from sklearn import cluster, mixture
from sklearn.metrics import pairwise_distances_argmin_min

from partita import Dataset
from partita.ml import BisectingKMeans, GaussianMixture, KMeans

ROWS = scaled(1_000_000)


def mean_inertia(X, centres):
    return np.mean(pairwise_distances_argmin_min(X, np.asarray(centres))[1] ** 2)


def from_first_rows(kind, count, X, **settings):
    """The same start and the same steps on both sides."""
    return kind(count, init=X[:count], max_iter=30, tol=0, **settings).fit(X).cluster_centers_


def steps(count, width):
    return Comparison(
        f"k-means, 30 steps from the same {count} centres, {ROWS:,} x {width}",
        lambda: features(ROWS, width),
        partial(from_first_rows, KMeans, count),
        {
            f"scikit-learn {name}": partial(
                from_first_rows, cluster.KMeans, count, algorithm=name, copy_x=False
            )
            for name in ("lloyd", "elkan")
        },
        mean_inertia,
        1.5,
    )


def by_mllib(given):
    from pyspark.ml.clustering import KMeans

    return KMeans(k=10, maxIter=20, tol=0, seed=0).fit(given["frame"]).clusterCenters()


def beside_mllib(on_spark):
    """Rows with no clusters, where any start does as well. On blobs, MLlib's ends in a worse optimum."""

    def prepare():
        X = features(ROWS)
        return {
            "X": X,
            "frame": spark_frame(X, np.zeros(ROWS)),
            "ours": Dataset.from_arrays(X, engine=spark()) if on_spark else X,
        }

    return Comparison(
        f"k-means, seeding and 20 steps, k = 10, {ROWS:,} x 20, on {'Spark' if on_spark else 'threads'}",
        prepare,
        lambda given: KMeans(10, max_iter=20, tol=0, random_state=0).fit(given["ours"]).cluster_centers_,
        {"MLlib": by_mllib},
        lambda given, centres: mean_inertia(given["X"], centres),
        2 if on_spark else 10,
        tolerance=5e-3,
        on_spark=True,
    )


def mixtures(kind):
    rows = scaled(300_000)
    return Comparison(
        f"GaussianMixture, 10 {kind} components, {rows:,} x 20",
        lambda: blobs(rows)[0],
        lambda X: GaussianMixture(10, covariance_type=kind, random_state=0).fit(X),
        {"scikit-learn": lambda X: mixture.GaussianMixture(10, covariance_type=kind, random_state=0).fit(X)},
        lambda X, model: -model.score(X),
        1,
    )


COMPARISONS = [
    Comparison(
        f"k-means with seeding, 10 blobs, {ROWS:,} x 20",
        lambda: blobs(ROWS)[0],
        lambda X: KMeans(10, random_state=0).fit(X).cluster_centers_,
        {
            f"scikit-learn {name}": lambda X, name=name: (
                cluster.KMeans(10, random_state=0, algorithm=name, copy_x=False).fit(X).cluster_centers_
            )
            for name in ("lloyd", "elkan")
        },
        mean_inertia,
        1.5,
    ),
    steps(10, 20),
    steps(64, 20),
    beside_mllib(on_spark=False),
    beside_mllib(on_spark=True),
    Comparison(
        f"BisectingKMeans, 16 clusters, {ROWS:,} x 20",
        lambda: blobs(ROWS)[0],
        lambda X: BisectingKMeans(16, random_state=0).fit(X),
        {"scikit-learn": lambda X: cluster.BisectingKMeans(16, random_state=0, copy_x=False).fit(X)},
        lambda X, model: model.inertia_ / len(X),
        1,
        tolerance=1e-2,  # each side starts its splits from other rows
    ),
    *map(mixtures, ("full", "tied", "diag", "spherical")),
]


def _rows(rows):
    return (blobs(rows)[0],)


COSTS = [
    Cost(
        KMeans(10, random_state=0),
        "n p k a step",
        "p k",
        _rows,
        small_peer=cluster.KMeans(10, random_state=0),
    ),
    Cost(KMeans(10, algorithm="local", random_state=0), "n p k a step", "p k", _rows),
    Cost(
        BisectingKMeans(random_state=0),
        "n p a step and level",
        "p a level",
        _rows,
        small_peer=cluster.BisectingKMeans(random_state=0),
    ),
    Cost(
        GaussianMixture(10, random_state=0),
        "n p² k a step",
        "p² k",
        _rows,
        small_peer=mixture.GaussianMixture(10, random_state=0),
    ),
]
