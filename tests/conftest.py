"""Real engines, an object store and IPython, started for the tests that ask for them."""

import logging
import os
import signal
import sys

import cloudpickle
import pytest

# A job started in the background ignores Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Optimising would cost these short-lived JVMs more than it saves.
os.environ.setdefault("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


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


@pytest.fixture(scope="module")
def storage():
    """Explicit credentials and an explicit endpoint, so that the client looks for no others."""
    pytest.importorskip("s3fs")
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1")
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        yield {"key": "dummy", "secret": "hunter2-not-for-print", "endpoint_url": endpoint}
        server.stop()


@pytest.fixture(scope="module")
def ipython(tmp_path_factory):
    """A shell that has loaded `%%dml`."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    folder = str(tmp_path_factory.mktemp("ipython"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a shell replaces it
        shell = InteractiveShell.instance(
            config=Config(HistoryManager={"enabled": False}), ipython_dir=folder
        )
        shell.run_line_magic("load_ext", "partita")
        yield shell
        InteractiveShell.clear_instance()
