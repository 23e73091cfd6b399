import pytest

from partita.arrays import Workspace, using
from partita.dataset.runtime import Runtime
from partita.plan.report import Report


@pytest.fixture(params=[0, 10**9], ids=["planned", "eager"])
def either_path(request):
    with using(Workspace(Runtime(lazy_cells=request.param))) as workspace:
        yield workspace


@pytest.fixture
def report():
    """Counts the passes of a workspace that plans matrices of over 1,000 cells."""
    report = Report()
    with using(Workspace(Runtime(lazy_cells=1000), report)):
        yield report
