import numpy as np
import pytest

from partita import MLContext, dml
from partita.dataset.runtime import Runtime


class Outcome(dict):
    """A run's outputs as arrays and numbers, with its passes."""

    passes = 0


@pytest.fixture
def run():
    def execute(text, outputs, runtime=None, **inputs):
        script = dml(text).input(**inputs).output(*outputs.split())
        results = MLContext(runtime=runtime or Runtime(lazy_cells=1000)).execute(script)
        outcome = Outcome({k: v if np.isscalar(v) else v.toNumPy() for k, v in results.variables().items()})
        outcome.passes = results.traffic.passes
        return outcome

    return execute


@pytest.fixture
def random():
    return np.random.default_rng(0)
