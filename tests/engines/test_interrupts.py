"""Ctrl-C ends the work itself, wherever it runs, and spoils nothing. The work here would take minutes."""

import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from operator import add

import numpy as np
import pytest
from engine_checks import eventually, stored_names

from partita import Dataset, MLContext, dml, together
from partita.dataset.parts import upload
from partita.dataset.runtime import Runtime
from partita.dataset.workspace import Workspace
from partita.engines.choice import connect
from partita.engines.stopping import Stopped, Stopper
from partita.engines.threads import Threads
from partita.language.parfor.scheduling import Parfor
from partita.plan import sweeps

X = np.arange(400_000.0).reshape(-1, 4)
CAP = 30  # seconds


@pytest.fixture(params=["threads", "spilling", "spark", "dask_client"])
def where(request):
    if request.param in ("threads", "spilling"):
        return partial(Runtime, Threads(2), memory="1MB" if request.param == "spilling" else None)
    return partial(Runtime, connect(request.getfixturevalue(request.param)))


@contextmanager
def interrupted(is_ready):
    sent = []

    def press():
        eventually(is_ready)
        sent.append(time.monotonic())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.getsignal(signal.SIGINT)
    signal.siginterrupt(signal.SIGINT, False)  # as Polars does
    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        yield
    eventually(lambda: not any(map(_is_helping, sys._current_frames().values())), CAP)
    assert time.monotonic() - sent[0] < CAP
    assert signal.getsignal(signal.SIGINT) is handler


def _is_helping(frame):
    return frame is not None and (frame.f_code is Stopper.run.__code__ or _is_helping(frame.f_back))


def stall(folder, *anything):
    """Holds a lock for as long as it runs, which also ends with its process."""
    with open(folder / f"busy-{time.monotonic_ns()}", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        for _ in range(10_000):
            time.sleep(0.02)


def stalled(folder):
    count = 0
    for path in folder.glob("busy-*"):
        with open(path) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                count += 1
    return count


def in_workspace(data, state, step):
    Workspace(
        data, lambda part: (part.X, None), lambda pairs: (np.vstack([x for x, _ in pairs]), None)
    ).update(step, add)


def from_another_thread(data, state, step):
    """As a parfor over a partitioned matrix does."""
    both = threading.Barrier(2)

    def work(_):
        both.wait()
        return step() if threading.current_thread() is threading.main_thread() else data.compute(step)

    Threads(2).map(work, [0, 1])


WORKS = {
    "update": lambda data, state, step: state.update(step),
    "shuffle": lambda data, state, step: data.partition_by(step),
    "together": lambda data, state, step: together([partial(state.update, step), partial(data.compute, len)]),
    "workspace": in_workspace,
    "another thread": from_another_thread,
}


@pytest.mark.parametrize("work", WORKS)
def test_a_dataset_and_its_state_outlive_an_interrupt(where, work, tmp_path, caplog):
    data = Dataset.from_arrays(X, partitions=4, engine=where()).map(lambda part: part.X + 1).cache()
    state = data.state(lambda part: part.X.sum())
    with interrupted(lambda: stalled(tmp_path) >= 2):
        WORKS[work](data, state, partial(stall, tmp_path))
    eventually(lambda: not stalled(tmp_path), CAP)
    assert state.version == 0
    assert state.update(lambda part, old: (old, old + part.X.sum()), add) == 2 * (X + 1).sum()
    assert not [record for record in caplog.records if record.name in ("root", "asyncio")]  # tracebacks


class SlowToArrive:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return stall, (self.folder,)


@pytest.mark.parametrize("cluster", ["spark", "dask_client"])
def test_an_interrupted_upload_leaves_nothing(cluster, request, tmp_path):
    engine = connect(request.getfixturevalue(cluster))
    before = stored_names(engine)
    with interrupted(lambda: stalled(tmp_path)):
        upload(engine, [X, (X, SlowToArrive(tmp_path))])
    eventually(lambda: not stalled(tmp_path), CAP)
    assert stored_names(engine) <= before
    assert [values.sum() for values in upload(engine, [X, -X]).fetch()] == [X.sum(), -X.sum()]


def test_one_huge_generated_partition(where, monkeypatch):
    began = []
    for name in ("_on_driver", "_on_engine"):
        real = getattr(sweeps, name)
        monkeypatch.setattr(sweeps, name, lambda *a, real=real: began.append(time.monotonic()) or real(*a))
    monkeypatch.setattr(sweeps, "partition_bounds", lambda rows, *_: [rows])
    ml = MLContext(runtime=where(partition_bytes=1 << 50))
    script = dml("total = sum(rand(rows=$rows, cols=1000, seed=1))").output("total")
    expected = ml.execute(script.input("$rows", 2000)).get("total")
    began.clear()
    with interrupted(lambda: began and time.monotonic() > began[0] + 0.3):
        ml.execute(script.input("$rows", 10**9))
    waited = time.monotonic()
    assert ml.execute(script.input("$rows", 2000)).get("total") == expected
    assert time.monotonic() - waited < CAP  # the slots are free


def test_endless_iterations_of_a_parfor(monkeypatch):
    began, real = [], Parfor._on_threads
    monkeypatch.setattr(Parfor, "_on_threads", lambda *a: began.append(time.monotonic()) or real(*a))
    text = """
        R = matrix(0, 8, 1)
        parfor (i in 1:8) { k = 0; while (k < 1e6 | (i > 2 & $endless)) k = k + 1; R[i] = i }
        total = sum(R)
    """
    ml, script = MLContext(Threads(2)), dml(text).output("total")
    with interrupted(lambda: began and time.monotonic() > began[0] + 0.1):
        ml.execute(script.input("$endless", True))
    assert ml.execute(script.input("$endless", False)).get("total") == 36


def test_a_second_interrupt_ends_the_command_inside_native_code(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(  # stands for hours of LAPACK, and uses no processor
        "import os, signal, time, numpy\n"
        "def deaf(a):\n"
        "    print('kept'); signal.signal(signal.SIGINT, lambda *_: None)\n"
        "    os.write(2, b'inside\\n'); time.sleep(600)\n"
        "numpy.linalg.eigh = deaf\n"
    )
    (tmp_path / "slow.dml").write_text("[w, V] = eigen(matrix(1, 3, 3)); print(sum(w))")
    command, settings = (
        [sys.executable, "-m", "partita", tmp_path / "slow.dml"],
        {"PYTHONPATH": str(tmp_path)},
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | settings, **pipes) as run:
        try:
            assert run.stderr.readline() == "inside\n"
            run.send_signal(signal.SIGINT)
            assert "another Ctrl-C" in run.stderr.readline()
            run.send_signal(signal.SIGINT)
            assert (run.wait(CAP), run.stdout.read()) == (130, "kept\n")
        finally:
            run.kill()


def test_an_interrupt_inside_a_finalizer_is_not_lost(monkeypatch):
    data = Dataset.from_arrays(X).map(lambda part: part.X).cache()
    engine, dropped = data.runtime.engine, []

    def discard(name):
        dropped.append(name)
        if len(dropped) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(engine, "discard", discard)
    with pytest.raises(KeyboardInterrupt):
        del data
        eventually(lambda: False, CAP)
    assert dropped[0] == dropped[1]


def test_an_import_is_finished_first_and_a_swallowed_stop_comes_again(tmp_path, monkeypatch):
    (tmp_path / "slow_to_load.py").write_text("import time\nfor _ in range(20): time.sleep(0.01)\n")
    monkeypatch.syspath_prepend(tmp_path)
    stopper = Stopper()

    def work():
        with pytest.raises(Stopped):
            import slow_to_load  # noqa: F401

            stall(tmp_path)
        stall(tmp_path)

    threading.Thread(
        target=lambda: eventually(lambda: "slow_to_load" in sys.modules) or stopper.stop()
    ).start()
    with pytest.raises(Stopped):
        stopper.run(work)
    assert sys.modules.pop("slow_to_load")._ == 19
