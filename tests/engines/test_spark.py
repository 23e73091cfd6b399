import os
import subprocess
import sys
from pathlib import Path

import engine_checks as checks
import psutil
import pytest

from partita import MLContext, PartitaError
from partita.engines.choice import connect

pyspark = pytest.importorskip("pyspark")


def test_spark_connect_is_refused_by_name():
    session = type("SparkSession", (), {"__module__": "pyspark.sql.connect.session"})()
    with pytest.raises(ValueError, match="Spark Connect is not supported"):
        MLContext(session)


def test_the_name_means_the_running_context_which_it_does_not_stop(spark):
    engine = connect("spark")
    assert engine is connect(spark)
    engine.close()
    assert spark.range(3).count() == 3


def test_a_local_context_is_closed_to_other_users(spark):
    context = spark.sparkContext
    folder = checks.on_every_slot(connect(spark), lambda store: store._create_folder())[0]
    private = Path(context.getConf().get("spark.local.dir"))
    assert private in folder.parents and private.stat().st_mode & 0o077 == 0
    assert context._jvm.System.getProperty("java.io.tmpdir") == str(private)
    assert context._jsc.sc().conf().getBoolean("spark.authenticate", False)
    addresses = checks.listening(psutil.Process(context._gateway.proc.pid))
    assert addresses and all(address.ip.endswith("127.0.0.1") for address in addresses)
    assert context.uiWebUrl is None


def test_replies_that_spark_will_not_take_at_once_come_in_turns(spark):
    def reply(size):
        return lambda store: os.urandom(size)

    engine, settings = connect(spark), spark.sparkContext._jsc.sc().conf()
    settings.set("spark.driver.maxResultSize", "3m")
    try:
        assert list(map(len, checks.on_every_slot(engine, reply(2 << 20)))) == [2 << 20] * 2
        with pytest.raises(PartitaError, match="maxResultSize"):
            engine.run({0: reply(4 << 20)})
    finally:
        settings.remove("spark.driver.maxResultSize")


def test_separate_executors(tmp_path):
    """In another process, since one has a single context. Spark writes logs under its home."""
    home = tmp_path / "spark"
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    here = Path(__file__).parent
    settings = {"SPARK_HOME": str(home), "SPARK_SCALA_VERSION": "2.13", "PYTHONPATH": str(here.parent)}
    settings["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # for four short-lived JVMs
    done = subprocess.run(
        [sys.executable, here / "separate_executors.py"],
        env={**os.environ, **settings, "SPARK_LOCAL_DIRS": str(tmp_path / "local")},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.stdout.splitlines()[-1:] == ["all held"], done.stdout + done.stderr[-4000:]
