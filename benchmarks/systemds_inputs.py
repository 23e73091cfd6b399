"""The seeded inputs of the scripts that run beside SystemDS, as `binary` files that both read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from partita.io import write

Inputs = dict[str, Any]
Random = np.random.Generator


def _features(random: Random, rows: int, cols: int) -> np.ndarray:
    X = random.standard_normal((rows, cols))
    X *= random.uniform(0.2, 1, cols)
    return X


def _response(random: Random, X: Any, count: int = 1) -> np.ndarray:
    scores = X @ random.normal(size=(X.shape[1], count))
    return scores / scores.std() + 0.5 * random.normal(size=scores.shape)


def _sparse(random: Random, rows: int, cols: int, density: float) -> Any:
    count = int(rows * cols * density)
    places = random.integers(rows, size=count), random.integers(cols, size=count)
    return scipy.sparse.coo_array((random.random(count) + 0.01, places), shape=(rows, cols)).tocsr()


def _classes(scores: np.ndarray) -> np.ndarray:
    return scores.argmax(1)[:, None] + 1.0


def narrow(random: Random) -> Inputs:
    X = _features(random, 10_000_000, 10)
    return {"X": X, "sign": np.sign(_response(random, X))}


def tall(random: Random) -> Inputs:
    X = _features(random, 1_000_000, 100)
    y = _response(random, X)
    return {"X": X, "y": y, "binary": 1.0 * (y > 0), "classes": _classes(_response(random, X, 5))}


def clusters(random: Random) -> Inputs:
    X = random.normal(size=(20, 20))[random.integers(20, size=1_000_000)] / 2 + random.normal(
        size=(1_000_000, 20)
    )
    return {"X": X, "kinds": np.ones((1, 20)), "classes": _classes(_response(random, X, 5))}


def blobs(random: Random) -> Inputs:
    return {
        "X": 3 * random.normal(size=(5, 10))[random.integers(5, size=300_000)]
        + random.normal(size=(300_000, 10))
    }


def sparse(random: Random) -> Inputs:
    X = _sparse(random, 1_000_000, 10_000, 0.002)
    scales = np.geomspace(0.01, 1, 10_000)  # so that conjugate gradient uses all its steps
    X.data *= scales[X.indices]
    return {"X": X, "y": _response(random, X), "classes": _classes(_response(random, X, 10))}


def ratings(random: Random) -> Inputs:
    X = _sparse(random, 50_000, 10_000, 0.004)
    X.data = np.minimum(np.ceil(5 * X.data), 5)
    return {"X": X}


def links(random: Random) -> Inputs:
    return {"X": _sparse(random, 1_000_000, 1_000_000, 1e-5).sign()}


def binned(random: Random) -> Inputs:
    X = random.integers(1, 17, (200_000, 20)).astype(float)
    return {"X": X, "classes": _classes(_response(random, X - 8.5, 3))}


def images(random: Random) -> Inputs:
    labels = random.integers(10, size=6400)
    return {"X": (random.random((10, 784))[labels] + random.random((6400, 784))) / 2, "Y": np.eye(10)[labels]}


def folder_of(make: Callable[[Random], Inputs], root: Path) -> Path:
    """The folder of these inputs, made on first use."""
    folder = root / make.__name__
    if not (folder / "done").exists():
        for name, matrix in make(np.random.default_rng(0)).items():
            write(matrix, folder / name, format="binary")
        (folder / "done").touch()
    return folder
