"""The Spark engine: a job has one task for each slot, sent to the executor that holds its store."""

from __future__ import annotations

import atexit
import pickle
import re
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import RDD, SparkContext
from pyspark.errors import PySparkException
from pyspark.serializers import NoOpSerializer

from partita.blocks.errors import PartitaError
from partita.engines import spark_worker
from partita.engines.cluster import Cluster
from partita.engines.homes import Homes
from partita.engines.remote import CLOSED, checked, guarded
from partita.engines.spark_executors import executor_ids, executors, promised_tasks
from partita.engines.spark_interrupts import forget_stopped_context, interruptible
from partita.engines.spark_local import start_local
from partita.engines.spark_speculation import Speculation

_LARGEST_TASK = 72 << 20  # the driver holds several copies
_USUAL_MESSAGE_MB = 128  # Spark refuses a larger task
_MOST_ATTEMPTS = 3
_TOO_MANY_RESULTS = "spark.driver.maxResultSize"

_engines: dict[Any, Spark] = {}
_connecting = threading.RLock()


def connect(spec: Any) -> Spark:
    """The one engine of a SparkContext. "spark" is the running context, or else a new local one."""
    with _connecting:
        owned = isinstance(spec, str) and SparkContext._active_spark_context is None
        if isinstance(spec, str):
            context = start_local() if owned else SparkContext._active_spark_context
        else:
            context = getattr(getattr(spec, "sparkSession", spec), "sparkContext", spec)
        if not isinstance(context, SparkContext):
            raise ValueError(
                f"the engine must be a SparkContext or a SparkSession, not a {type(spec).__name__}"
            )
        if context._jsc is None:
            raise ValueError("this SparkContext has been stopped")
        if context not in _engines:
            _engines[context] = Spark(context, owned)
            atexit.register(_engines[context].close)
        return _engines[context]


class Spark(Cluster):
    frames = "partita.engines.spark_frames"

    def __init__(self, context: Any, owned: bool) -> None:
        self.context = context
        self.name = f"partita-{uuid.uuid4().hex}"
        self.persisted: set[Any] = set()
        self.unwanted: deque[Any] = deque()  # of those RDDs, since a finalizer must not call the JVM
        self._owned = owned
        self._scala = context._jsc.sc()
        self._is_one_process = self._scala.isLocal()
        self._speculation = Speculation(self._scala.conf())
        self._message_mb = self._scala.conf().getInt("spark.rpc.message.maxSize", _USUAL_MESSAGE_MB)
        self._placing = threading.Lock()
        self._placed: tuple[set[str], Any] = set(), None
        cores = sum(cores for _, cores in executors(context).values())
        super().__init__(max(cores, promised_tasks(context)))
        self._homes = Homes(self.slots)

    def __repr__(self) -> str:
        return f"Spark, {self.slots} slot{'s' * (self.slots > 1)}"

    def run_packed(self, payloads: Mapping[int, bytes]) -> dict[int, bytes]:
        return self._in_pieces(partial(self._serve, spark_worker.serve), payloads)

    def exchange_packed(self, payloads: Mapping[int, bytes], receiver: bytes) -> dict[int, bytes]:
        return self._in_pieces(partial(self._exchange, receiver), payloads)

    def shuffle(self, pairs: Any, function: Callable[..., Any], payload: bytes) -> list[Any]:
        """Each slot's `function(engine, home, payload, slot, values)`, for an RDD of (slot, value)."""
        context, name, slots, receive = self.context, self.name, self.slots, guarded(function)
        anchors, homes = self._anchors(), [self._home(slot) for slot in range(slots)]

        def keyed(pairs: Iterator[tuple[int, Any]]) -> Iterator[bytes]:
            for slot, value in pairs:
                yield slot.to_bytes(8, "big")
                yield pickle.dumps(value)

        def arrive(index: int, values: Iterator[bytes]) -> list[Any]:
            slot = index // slots
            return [receive(name, homes[slot], payload, slot, map(pickle.loads, values))]

        # This is what partitionBy does, without its buffering in Python.
        jvm, frames = context._jvm, pairs.mapPartitions(keyed)
        frames._bypass_serializer = True
        by_slot = jvm.PythonPartitioner(slots, 0)
        moved = jvm.PairwiseRDD(frames._jrdd.rdd()).asJavaPairRDD().partitionBy(by_slot).values()
        # A shuffled partition cannot be told where to run, but its product with its anchor runs there.
        product = RDD(anchors.cartesian(moved).values(), context, NoOpSerializer())
        try:
            diagonal = list(range(0, slots * slots, slots + 1))
            return list(map(checked, context.runJob(product.mapPartitionsWithIndex(arrive), iter, diagonal)))
        finally:
            moved.rdd().cleanShuffleDependencies(False)

    def tasks(self, payloads: Mapping[int, Any]) -> Any:
        """An RDD with each slot's pickled (home, payload) at its executor. A task carries only its own."""
        context, anchors = self.context, self._anchors()
        items = (
            pickle.dumps((self._home(slot), payloads[slot])) if slot in payloads else b""
            for slot in range(self.slots)
        )
        loose = context._serialize_to_jvm(
            items,
            NoOpSerializer(),
            lambda file: context._jvm.PythonRDD.readRDDFromFile(context._jsc, file, self.slots),
            lambda: context._jvm.PythonParallelizeServer(self._scala, self.slots),
        )
        return RDD(anchors.zip(loose).values(), context, NoOpSerializer())

    @contextmanager
    def job(self) -> Iterator[None]:
        """Words Spark's failures, and cancels its jobs when the caller is interrupted."""
        if self.context._jsc is None:
            raise PartitaError(CLOSED if self._owned else "the SparkContext has been stopped")
        tag = f"partita-{uuid.uuid4().hex}"

        def cancel() -> None:
            self._scala.cancelJobsWithTag(tag)

        with interruptible(cancel), self._speculation.paused():
            try:
                self._scala.addJobTag(tag)
                self._release()
                yield
            except (Py4JJavaError, PySparkException) as error:
                raise PartitaError(f"a Spark job failed: {_cause(error)}") from error
            except BaseException:
                cancel()
                raise
            finally:
                self._scala.removeJobTag(tag)

    def close(self) -> None:
        with _connecting:
            self.unwanted.extend(self.persisted)
            if self.context._jsc is not None:
                with suppress(PartitaError, Py4JError, OSError), self.job():
                    if not self._owned and executors(self.context, wait=False):
                        self._serve(spark_worker.clear, dict.fromkeys(range(self.slots)))
            if self._owned:
                self.context.stop()
                forget_stopped_context()
            if self.context._jsc is None:
                _engines.pop(self.context, None)
                atexit.unregister(self.close)

    def _in_pieces(self, launch: Callable[..., Any], payloads: Mapping[int, bytes]) -> dict[int, bytes]:
        """Launch a job, after jobs that carry ahead the payloads that are too large for a task."""
        size = _LARGEST_TASK * min(self._message_mb, _USUAL_MESSAGE_MB) // _USUAL_MESSAGE_MB
        name = uuid.uuid4().hex
        counts = {slot: -(-len(payload) // size) for slot, payload in payloads.items() if len(payload) > size}
        attempts = 0
        while True:
            try:
                with self.job():
                    for k in range(max(counts.values(), default=0)):
                        ahead = [slot for slot in counts if k < counts[slot]]
                        pieces = {
                            slot: (name, k, payloads[slot][k * size : (k + 1) * size]) for slot in ahead
                        }
                        self._serve(spark_worker.keep, pieces)
                    return launch({**payloads, **{slot: (name, count) for slot, count in counts.items()}})
            except PartitaError as error:
                # A cluster runs a task again when its Python worker dies, but local mode gives up.
                died = self._is_one_process and "Python worker exited unexpectedly" in error.message
                attempts += 1
                if not (died or error.message == spark_worker.LOST_PIECES) or attempts == _MOST_ATTEMPTS:
                    raise

    def _serve(self, function: Callable[..., Any], payloads: Mapping[int, Any]) -> dict[int, Any]:
        """In several jobs, if Spark will not take all the replies of one."""
        name, serve = self.name, guarded(function)

        def run(tasks: Iterator[bytes]) -> list[Any]:
            (task,) = tasks
            return [serve(name, *pickle.loads(task))]

        replies: dict[int, Any] = {}
        at_once = len(payloads)
        while slots := sorted(payloads.keys() - replies)[:at_once]:
            try:
                found = self.context.runJob(self.tasks({slot: payloads[slot] for slot in slots}), run, slots)
            except Py4JJavaError as error:
                if len(slots) == 1 or _TOO_MANY_RESULTS not in _cause(error):
                    raise
                at_once = (len(slots) + 1) // 2
            else:
                replies.update(zip(slots, map(checked, found), strict=True))
        return replies

    def _exchange(self, receiver: bytes, payloads: Mapping[int, Any]) -> dict[int, bytes]:
        name, send, reply = self.name, guarded(spark_worker.send), spark_worker.REPLY

        def records(slot: int, tasks: Iterator[bytes]) -> Any:
            (task,) = tasks
            outcome = send(name, *pickle.loads(task), slot) if task else []
            return [(slot, (reply, 0, outcome))] if isinstance(outcome, str) else outcome

        sent = self.tasks(payloads).mapPartitionsWithIndex(records)
        replies = self.shuffle(sent, spark_worker.receive, receiver)
        return {slot: replies[slot] for slot in payloads}

    def _home(self, slot: int) -> bytes:
        """Packed, since a task must start even where this package is missing."""
        return pickle.dumps(self._homes.take(slot))

    def _release(self) -> None:
        """Spark itself would keep their blocks until its driver collects garbage."""
        with suppress(IndexError):
            while True:
                self.persisted.discard(self.unwanted.popleft().unpersist())

    def _anchors(self) -> Any:
        """An RDD whose partitions prefer the slots' executors. Only the JVM can state that."""
        with self._placing:
            known, anchors = self._placed
            if anchors is not None and (self._is_one_process or known == executor_ids(self.context)):
                return anchors
            found, jvm = executors(self.context), self.context._jvm
            self._homes.settle({name: cores for name, (_, cores) in found.items()})
            places = [[f"executor_{found[name][0]}_{name}"] for name in self._homes.workers]
            pairs = [jvm.scala.Tuple2(b"", jvm.PythonUtils.toSeq(place)) for place in places]
            tag = self.context._jsc.emptyRDD().classTag()
            anchors = self._scala.makeRDD(jvm.PythonUtils.toSeq(pairs), tag).toJavaRDD()
            self._placed = set(found), anchors
            return anchors


def _cause(error: Exception) -> str:
    """The Python exception in a failure's long text, or else its first line."""
    text = str(error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error).strip()
    raised = re.findall(r"^\w[\w.]*(?:Error|Exception): .*", text, re.MULTILINE)
    return raised[0] if raised else text.partition("\n")[0]
