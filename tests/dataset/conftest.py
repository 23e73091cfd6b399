import pytest
from mock_cluster import MockCluster

from partita.dataset.runtime import Runtime

RUNTIMES = {
    "threads": Runtime,
    "cluster": lambda: Runtime(MockCluster(3)),
    "losing workers": lambda: Runtime(MockCluster(3, loss=0.3, seed=1)),
}


@pytest.fixture(params=[*RUNTIMES, "spilling"])
def runtime(request):
    if request.param in RUNTIMES:
        return RUNTIMES[request.param]()
    spilling = Runtime()
    spilling.engine.store.budget = 0
    return spilling
