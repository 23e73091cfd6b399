"""Real engines, started once for the tests that ask for them."""

import signal

import cloudpickle
import pytest

# A job started in the background ignores Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


def send_tests_by_value(session):
    """Workers cannot import the test modules."""
    for module in {item.module for item in session.items if getattr(item, "module", None)}:
        cloudpickle.register_pickle_by_value(module)


@pytest.fixture(scope="session")
def spark(request):
    """A SparkSession on local[2]."""
    sql = pytest.importorskip("pyspark.sql")
    from partita.engines.spark_local import start_local

    send_tests_by_value(request.session)
    context = start_local("local[2]", {"spark.sql.shuffle.partitions": "4"})
    yield sql.SparkSession(context)
    context.stop()


@pytest.fixture(scope="session")
def dask_client(request):
    """A Client with two worker processes."""
    pytest.importorskip("distributed")
    from partita.engines.dask_local import LocalWorkers

    send_tests_by_value(request.session)
    workers = LocalWorkers(2, memory="2GB")
    yield workers.client
    workers.close()
