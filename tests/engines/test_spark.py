import os
import subprocess
import sys
from pathlib import Path

import pytest

from partita import MLContext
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


def test_separate_executors(tmp_path):
    """In another process, since one has a single context. Spark writes logs under its home."""
    home = tmp_path / "spark"
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    here = Path(__file__).parent
    settings = {"SPARK_HOME": str(home), "SPARK_SCALA_VERSION": "2.13", "PYTHONPATH": str(here.parent)}
    done = subprocess.run(
        [sys.executable, here / "separate_executors.py"],
        env={**os.environ, **settings, "SPARK_LOCAL_DIRS": str(tmp_path / "local")},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.stdout.splitlines()[-1:] == ["all held"], done.stdout + done.stderr[-4000:]
