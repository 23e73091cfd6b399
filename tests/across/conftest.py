import numpy as np
import pytest
from mock_cluster import MockCluster

from partita import MLContext, dml
from partita.blocks import matrices
from partita.dataset.runtime import Runtime
from partita.engines.threads import Threads
from partita.plan.placement import Placement


class Runner:
    """Evaluates DML with every matrix on the engine, in small partitions."""

    def __init__(self, engine=None, **settings):
        settings = {"lazy_cells": 0, "driver_bytes": 0, "partition_bytes": 2000, "native": False} | settings
        self.context = MLContext(runtime=Runtime(engine, **settings))

    def execute(self, text, **inputs):
        """Each input `x` is first made by an operation on the engine, so that the driver does not hold it."""
        made = "".join(f"{name} = given_{name} * 1\n" for name in inputs)
        given = {f"given_{name}": value for name, value in inputs.items()}
        results = self.context.execute(dml(made + text).input(**given).output("result"))
        self.traffic = results.traffic
        return results.get("result")

    def __call__(self, expression, **inputs):
        value = self.execute(f"result = {expression}", **inputs)
        return value.toNumPy() if hasattr(value, "toNumPy") else value


@pytest.fixture
def runner():
    return Runner


@pytest.fixture
def eager():
    return Runner(lazy_cells=10**9, driver_bytes=10**9)


@pytest.fixture(params=["threads", "cluster", "lossy cluster"])
def run(request):
    if request.param == "threads":
        return Runner(Threads(2))
    return Runner(MockCluster(3, loss=0.25 * (request.param == "lossy cluster"), seed=5))


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.fixture
def small_sparse(monkeypatch):
    """Small matrices may be sparse."""
    monkeypatch.setattr(matrices, "SPARSE_FROM_CELLS", 20)
    monkeypatch.setattr(matrices, "SPARSE_BELOW_DENSITY", 0.4)


@pytest.fixture
def gathered(monkeypatch):
    """The shapes of the partitioned matrices that were brought to the driver."""
    shapes, whole = [], Placement.whole

    def recording(self, node):
        shapes.extend([node.shape] * node.is_partitioned)
        return whole(self, node)

    monkeypatch.setattr(Placement, "whole", recording)
    return shapes
