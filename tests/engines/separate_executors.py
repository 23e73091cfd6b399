"""Spark with two executor processes that share no folder. test_spark.py runs this."""

import os
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import engine_checks as checks
import numpy as np
import psutil
import pytest
from pyspark.sql import SparkSession

from partita import MLContext, PartitaError, dml
from partita.dataset.engine_frames import import_frame
from partita.engines.choice import connect
from partita.engines.spark_local import start_local

warnings.simplefilter("ignore", FutureWarning)
settings = {
    "spark.driver.memory": "1g",
    "spark.rpc.message.maxSize": "2",
    "spark.speculation": "true",
    "spark.speculation.multiplier": "0.1",
    "spark.speculation.quantile": "0.5",
}
context = start_local("local-cluster[2,1,1024]", settings)
spark, engine = SparkSession(context), connect(context)
assert engine.slots == 2


def places():
    """Each slot's executor process and folder."""

    def place(store):
        executor = next(one for one in psutil.Process().parents() if one.name() == "java")
        return executor.pid, store._create_folder().parent

    return checks.on_every_slot(engine, place)


def spread():
    deadline = time.monotonic() + 120
    while len(set(found := places())) < 2:
        assert time.monotonic() < deadline, found
    return found


def kill():
    victim = psutil.Process(before[0][0])
    assert psutil.Process() in victim.parents()
    victim.kill()


before = spread()
assert before[0][1].parent != before[1][1].parent
assert all(address.ip.endswith("127.0.0.1") for address in checks.listening(psutil.Process()))

checks.agrees_with_threads(engine)
assert places() == before
assert not checks.stored_names(engine)

large = os.urandom(5 << 20)  # more than a message holds, both ways
assert engine.run({1: partial(lambda given, store: given, large)}) == {1: large}


def is_speculated(job):
    """Spark marks a slow task for a copy, but starts none on the same host."""
    with ThreadPoolExecutor() as pool:
        running, scheduler = pool.submit(job), context._jsc.sc().taskScheduler()
        marked = False
        while not running.done():
            stages = scheduler.rootPool().getSortedTaskSetQueue().toList()
            marked |= any(stages.apply(k).speculatableTasks().size() for k in range(stages.size()))
            time.sleep(0.1)
        running.result()
    return marked


assert not is_speculated(lambda: engine.exchange({0: lambda store: (time.sleep(1.5), {})}, lambda *_: None))
assert is_speculated(context.parallelize([0, 1.5], 2).map(time.sleep).count)  # the user's own jobs still are

runtime = checks.forced(engine)
steady = import_frame(runtime, spark.range(0, 1000, numPartitions=4))
noise = context.parallelize(range(4), 4).map(lambda _: [float(os.urandom(4)[k]) for k in range(4)])
fickle = [import_frame(runtime, noise) for _ in range(2)]
first = [list(parts.fetch()) for parts in fickle]

checks.survives(engine, kill)
assert [cell for table in steady.fetch() for cell in table["id"].to_pylist()] == list(range(1000))
for parts, tables in zip(fickle, first, strict=True):
    try:  # it depends on which executor had computed the rows that were lost
        assert list(parts.fetch()) == tables
    except PartitaError as error:
        assert "came out differently" in str(error)

after = spread()
assert before[1] in after and before[0] not in after
frame = MLContext(runtime=runtime).execute(dml("Y = seq(1, 50) * 2").output("Y")).get("Y").toDF()
engine.close()
assert not any(folder.exists() for _, folder in after)
assert np.array(frame.collect()).tolist() == [[row, 2 * row] for row in range(1, 51)]

context.stop()
with pytest.raises(PartitaError, match="has been stopped"):
    list(steady.fetch())
print("all held")
