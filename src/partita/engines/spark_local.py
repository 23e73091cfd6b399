"""A Spark context on this machine, which other users can neither reach nor read."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException

from partita.blocks.errors import PartitaError
from partita.blocks.machine import usable_cores
from partita.store.folders import PrivateFolder

_LONGEST_SOCKET_FOLDER = 60  # the system limits a socket's path
_LEAST_HEAP_MB = 2048
_HEAP_MB_PER_CORE = 512  # the JVM holds each task and its reply several times over

_folder = cache(PrivateFolder)  # it lasts as long as the JVM, which later contexts use again


def start_local(master: str | None = None, settings: Mapping[str, str] | None = None) -> Any:
    """Its workers run this Python."""
    master, folder = master or f"local[{usable_cores()}]", str(_folder().path)
    quoted = folder.replace("\\", "\\\\").replace('"', '\\"')
    usual = {
        # Spark makes up the secret, but not for a cluster. Without one, any user could send it objects.
        "spark.authenticate": str(not master.startswith("local-cluster")),
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.defaultJavaOptions": f'"-Djava.io.tmpdir={quoted}"',
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": f"{max(_LEAST_HEAP_MB, _HEAP_MB_PER_CORE * usable_cores())}m",
        "spark.local.dir": folder,  # anyone may read the shuffle files in Spark's own folders
        "spark.log.level": "ERROR",
        "spark.python.task.killTimeout": "100ms",  # that a cancelled task may go on for
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    if sys.platform != "win32" and len(folder) <= _LONGEST_SOCKET_FOLDER:
        usual["spark.python.unix.domain.socket.enabled"] = "true"  # quicker than TCP for each task
        usual["spark.python.unix.domain.socket.dir"] = folder
    conf = SparkConf().setAll(list({**usual, **(settings or {})}.items()))
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    try:
        context = SparkContext(master, "partita", conf=conf)
    except (PySparkException, OSError) as error:
        raise PartitaError(f"Spark did not start; it needs Java 17 or later: {error}") from None
    context.pythonExec = os.environ.get("PYSPARK_PYTHON", sys.executable)
    return context
