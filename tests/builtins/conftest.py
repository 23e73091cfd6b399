import numpy as np
import pytest

from partita import MLContext, dml
from partita.dataset.runtime import Runtime


class Runner:
    """Evaluates DML on named inputs. Vectors are passed as columns."""

    def __init__(self, runtime):
        self.context = MLContext(runtime=runtime)

    def results(self, text, names, **inputs):
        inputs = {k: v[:, None] if np.ndim(v) == 1 else v for k, v in inputs.items()}
        results = self.context.execute(dml(text).input(**inputs).output(*names))
        values = [results.get(name) for name in names]
        return [value.toNumPy() if hasattr(value, "toNumPy") else value for value in values]

    def several(self, count, call, **inputs):
        names = [f"result{index}" for index in range(count)]
        return self.results(f"[{', '.join(names)}] = {call}", names, **inputs)

    def __call__(self, expression, **inputs):
        return self.results(f"result = {expression}", ["result"], **inputs)[0]


@pytest.fixture(params=[None, 0], ids=["default", "planned"])
def run(request):
    return Runner(Runtime(lazy_cells=request.param))


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def mostly_zero(rng):
    """Large and empty enough to be held sparse, with empty rows and columns."""
    cells = rng.integers(-3, 4, (600, 600)) * (rng.random((600, 600)) < 0.004)
    cells[5, :4] = 1, 2, 2, 0
    return cells.astype(float)
