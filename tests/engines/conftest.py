import pytest

from partita.engines.choice import connect


@pytest.fixture(params=["spark", "dask_client"])
def spec(request):
    """What a user gives to name the engine."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def engine(spec):
    return connect(spec)
