"""Which executors a SparkContext has, and how many its settings promise."""

from __future__ import annotations

import re
import time
from typing import Any

from partita.blocks.errors import PartitaError

_WAIT_SECONDS = 120  # for the first executor


def executor_ids(context: Any) -> set[str]:
    scala = context._jsc.sc()
    return {"driver"} if scala.isLocal() else set(scala.getExecutorIds().mkString(" ").split())


def executors(context: Any, wait: bool = True) -> dict[str, tuple[str, int]]:
    """Each one's host and how many tasks it runs at once."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        alive, listed = executor_ids(context), context._jsc.sc().statusStore().executorList(True)
        summaries = [listed.apply(place) for place in range(listed.size())]
        found = {
            one.id(): (one.hostPort().rpartition(":")[0], one.maxTasks())
            for one in summaries
            if one.id() in alive and one.maxTasks()
        }
        if not wait or (found and len(found) == len(alive)):  # the list lags a little
            return found
        if time.monotonic() > deadline:
            raise PartitaError(f"Spark has had no executor for {_WAIT_SECONDS} seconds")
        if not alive:  # dynamic allocation starts executors only for a job that waits
            context._jsc.parallelize([0], 1).count()
        time.sleep(0.05)


def promised_tasks(context: Any) -> int:
    """How many tasks the settings will let run at once: executors register some time after the start."""
    conf = context.getConf()

    def setting(name: str, default: int = 0) -> int:
        return int(conf.get(f"spark.{name}", str(default)))

    if sized := re.fullmatch(r"local-cluster\[ *(\d+) *, *(\d+).*", context.master):
        cores = int(sized[1]) * int(sized[2])
    elif context.master.startswith("local"):
        cores = 0
    else:
        executors = max(setting("executor.instances"), setting("dynamicAllocation.initialExecutors"))
        cores = max(executors * setting("executor.cores", 1), setting("cores.max"))
    return int(cores // float(conf.get("spark.task.cpus", "1")))
