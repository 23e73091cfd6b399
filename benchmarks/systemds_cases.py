"""The scripts that run beside SystemDS."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import systemds_inputs as inputs


class Case(NamedTuple):
    """`script` is ours in `scripts/`, or SystemML's under `algorithms/`. In `arguments`, @ marks an input.

    `result` is a pattern for the last such printed number, or after @ the name of a written matrix.
    `scans` is the fewest times that the algorithm must read X, given what the script printed.
    """

    label: str
    script: str
    inputs: Callable[..., Any] | None
    arguments: str
    target: float
    scans: Callable[[str], float] | None = None
    result: str = r"(?m)^result (\S+)"
    tolerance: float = 1e-6
    stops: bool = False


def _inner_steps(pattern: str) -> Callable[[str], float]:
    """One scan to start, and one for each outer and each inner step."""
    return lambda output: 1 + sum(int(count) + 1 for count in re.findall(pattern, output))


def _times(count: float) -> Callable[[str], float]:
    return lambda output: count


NAMED = [
    Case(
        "l2-svm, 1e7 x 10",
        "algorithms/l2-svm.dml",
        inputs.narrow,
        "X=@X Y=@sign model=model Log=log fmt=binary",
        6,
        lambda output: 1 + 2 * output.count("ITER"),
        r"OBJ=(\S+)",
    ),
    Case(
        "MultiLogReg, 5 classes, 1e6 x 100",
        "algorithms/MultiLogReg.dml",
        inputs.tall,
        "X=@X Y=@classes B=B moi=8 mii=5 fmt=binary",
        5,
        _inner_steps(r"Had (\d+) CG"),
        r"New Objective = ([^,]+)",
    ),
    Case(
        "GLM, probit, 1e6 x 100",
        "algorithms/GLM.dml",
        inputs.tall,
        "X=@X Y=@binary B=B dfam=2 link=3 moi=8 mii=5 fmt=binary",
        6,
        _times(1 + 8 + 18),  # the outer and inner steps that its log shows for this input
        r"DEVIANCE_UNSCALED,(\S+)",
    ),
    Case(
        "Kmeans, k = 20, 20 steps, 1e6 x 20",
        "algorithms/Kmeans.dml",
        inputs.clusters,
        "X=@X C=C k=20 runs=1 maxi=20 tol=0 fmt=binary",
        6,
        _times(20),
        r"Centroid WCSS = ([^;\s]+)",
        0.03,
        stops=True,  # equal work from different random starts needs `maxi`, at which the script calls stop()
    ),
    Case(
        "LinearRegCG, 20 steps, 1e6 x 1e4, 0.2%",
        "algorithms/LinearRegCG.dml",
        inputs.sparse,
        "X=@X Y=@y B=B maxi=20 tol=1e-12 fmt=binary",
        4,
        _times(22),
        r"\nR2,(\S+)",
    ),
    Case(
        "ALS-CG, rank 20, 5 steps, 5e4 x 1e4, 0.4%",
        "algorithms/ALS-CG.dml",
        inputs.ratings,
        "X=@X U=U V=V rank=20 maxi=5 fmt=binary",
        8,
        _times(5 * 2 * 21 + 6),
        r"Final train loss: (\S+)",
        0.1,
    ),
    Case("Direct solve, 1e6 x 100", "direct_solve.dml", inputs.tall, "X=@X y=@y", 6, _times(1)),
    Case(
        "Conjugate gradient, 1e6 x 100",
        "conjugate_gradient.dml",
        inputs.tall,
        "X=@X y=@y steps=20",
        4,
        _times(21),
    ),
    Case(
        "Gradient descent, 1e6 x 100",
        "gradient_descent.dml",
        inputs.tall,
        "X=@X y=@y steps=100",
        100,
        _times(1),
    ),
    Case("Sum of a Gram matrix, 1e6 x 1000", "gram_sum.dml", None, "rows=1000000", 10, tolerance=1e-3),
    Case("200,000 power steps on 20 x 20", "power_steps.dml", None, "steps=200000", 1.5),
    Case("A scalar loop of 3e6", "scalar_loop.dml", None, "steps=3000000", 5),
]

FURTHER = [
    Case(
        "nn: convolutions, 100 batches of 64",
        "convolutional_network.dml",
        inputs.images,
        "X=@X Y=@Y",
        1,
        tolerance=1e-4,
    ),
    Case(
        "nn: Adam, 4,000 batches of 250 x 100",
        "dense_network.dml",
        inputs.tall,
        "X=@X y=@y",
        1,
        _times(1),
        tolerance=1e-4,
    ),
    Case("decisionTree, depth 6, 2e5 x 20", "tree.dml", inputs.binned, "X=@X y=@classes", 1),
    Case("pca, 1e6 x 100", "components.dml", inputs.tall, "X=@X", 1, _times(2)),
    Case(
        "Univar-Stats, 1e6 x 20",
        "algorithms/Univar-Stats.dml",
        inputs.clusters,
        "X=@X TYPES=@kinds STATS=stats",
        1,
        _times(2),
        "@stats",
        1e-4,
    ),
    Case("gridSearch over lmCG, 24 fits, 2e5 x 100", "search.dml", inputs.tall, "X=@X y=@y", 1),
    Case(
        "m-svm, 5 classes, 1e6 x 20",
        "algorithms/m-svm.dml",
        inputs.clusters,
        "X=@X Y=@classes model=model Log=log maxiter=20 fmt=binary",
        1,
        result="@model",
        tolerance=1e-4,
    ),
    Case(
        "naive-bayes, 1e6 x 1e4, 0.2%",
        "algorithms/naive-bayes.dml",
        inputs.sparse,
        "X=@X Y=@classes prior=prior conditionals=conditionals accuracy=accuracy fmt=binary",
        1,
        _times(2),
        r"Accuracy \(%\): (\S+)",
    ),
    Case(
        "pnmf, rank 20, 5e4 x 1e4, 0.4%",
        "poisson_factors.dml",
        inputs.ratings,
        "X=@X",
        1,
        _times(21),
        tolerance=0.02,
    ),
    Case("pageRank, 1e6 nodes, 1e7 links", "page_rank.dml", inputs.links, "X=@X", 1, _times(31)),
    Case("gmm, 5 components, 3e5 x 10", "mixture.dml", inputs.blobs, "X=@X", 1, tolerance=1e-3),
]
