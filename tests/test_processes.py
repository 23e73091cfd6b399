"""Threads, forks, other users and other processors."""

import gc
import os
import runpy
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import partita
from partita import Dataset, MLContext, dml, ml
from partita.blocks.locks import fork_safe
from partita.dataset.runtime import Runtime
from partita.ml import kernel_cache
from partita.ml.native import kernel

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork"),
]
X = np.random.default_rng(0).normal(size=(3000, 20))
NOBODY = 65534


def work(context, number):
    """Each number needs a kernel of its own."""
    program = dml(f"s = sum({'abs(' * number}X * 2{')' * number} + X)").input(X=X).output("s")
    assert context.execute(program).get("s") == pytest.approx((abs(X * 2) + X).sum())
    assert float((partita.matrix(X) * number).sum()) == pytest.approx(X.sum() * number)
    data = Dataset.from_arrays(X, X[:, number], partitions=4, engine=context)
    assert ml.LinearRegression().fit(data).coef_ == pytest.approx(np.eye(20)[number], abs=1e-9)


def in_child(action):
    """Whether it succeeds in a forked process, which is killed if it hangs."""
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(120)
            action()
            os._exit(0)
        finally:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def test_threads_with_one_context_or_their_own():
    shared = MLContext(runtime=Runtime(lazy_cells=0))
    contexts = [shared if number % 2 else MLContext(runtime=Runtime(lazy_cells=0)) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, contexts, range(1, 9)))


def test_a_child_uses_its_parents_context():
    context = MLContext(runtime=Runtime(lazy_cells=0))
    work(context, 1)
    assert in_child(lambda: work(context, 9))
    work(context, 10)


def test_a_fork_waits_for_a_thread_that_holds_two_locks():
    inner, outer, started = fork_safe(threading.Lock()), fork_safe(threading.Lock()), threading.Event()

    def hold():
        with outer:
            started.set()
            threading.Event().wait(0.2)
            with inner:
                pass

    def take():
        assert outer.acquire(blocking=False) and inner.acquire(blocking=False)

    threading.Thread(target=hold).start()
    started.wait()
    assert in_child(take)


def test_a_child_leaves_its_parents_spill():
    held = [Dataset.from_arrays(X, partitions=4, memory="1MB").map(lambda part: np.tile(part.X, 4)).cache()]

    def lowest(data):
        return data.compute(lambda part: part.X.min(), min)

    def use_and_drop():
        assert lowest(held[0].map(lambda part: part.X + 1).cache()) == X.min() + 1
        runtime = held.pop().runtime
        gc.collect()
        runtime.close()

    assert in_child(use_and_drop)
    assert lowest(held[0]) == X.min()


STEP = 1


def stepped(x):
    return x + STEP


def is_loaded():
    """Whether a new process would find the kernel on disk."""
    fresh = kernel(stepped)
    assert fresh(1) == 1 + STEP
    return bool(fresh.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "_places", lambda: [tmp_path / "kernels"])
    return tmp_path / "kernels"


def test_kernels_are_kept_privately_and_damage_is_mended(folder, monkeypatch):
    assert (is_loaded(), is_loaded()) == (False, True)
    (file,) = folder.iterdir()
    assert (folder.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    whole = file.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]):
        file.write_bytes(damaged)
        assert (is_loaded(), is_loaded()) == (False, True)
    monkeypatch.setitem(globals(), "STEP", 2)
    assert not is_loaded()


def test_a_change_in_a_callee_or_in_a_tuples_fields_is_compiled(folder, tmp_path):
    callee, caller = tmp_path / "callee.py", tmp_path / "caller.py"
    caller.write_text("def outer(pair): return inner(pair.a)")
    for factor, fields, expected in ((2, "a b", 2), (3, "a b", 3), (3, "b a", 30)):
        callee.write_text(f"def inner(x): return {factor} * x")
        kernel_cache._source_digest.cache_clear()  # as in a new process
        inner = kernel(runpy.run_path(callee)["inner"])
        outer = kernel(runpy.run_path(caller, {"inner": inner})["outer"])
        assert outer(namedtuple("Pair", fields)(1, 10)) == expected
    assert len(list(folder.glob("*outer*"))) == 3


def test_kernels_that_were_long_unused_are_removed(folder):
    is_loaded()
    (used,) = folder.iterdir()
    (unused := folder / "of-an-old-version").touch()
    for file in (used, unused):
        os.utime(file, (0, 0))
    assert is_loaded()
    kernel(stepped)(1.5)
    assert used.exists() and not unused.exists()


def test_what_another_user_could_have_written_is_not_read(folder, monkeypatch):
    is_loaded()
    next(folder.iterdir()).chmod(0o666)
    assert not is_loaded()
    folder.chmod(0o777)
    assert not is_loaded()
    folder.chmod(0o700)
    assert is_loaded()
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert not is_loaded()


def test_each_processor_has_its_own_files(folder, monkeypatch):
    is_loaded()
    with monkeypatch.context() as other:
        other.setattr("numba.core.codegen.CPUCodegen.magic_tuple", lambda _: ("triple", "another", ""))
        assert not is_loaded()
    assert is_loaded() and len(list(folder.iterdir())) == 2


def test_with_no_home_and_nothing_writable_but_the_temporary_folder():
    """Root may write anywhere, so it becomes another user once it has read the code."""
    program = f"""
import os, numpy as np, scipy.sparse
from partita import MLContext, dml, ml
from partita.ml.preparation.stateless import _normalize
model, X = ml.Normalizer(), np.ones((600, 600))
total = lambda: MLContext().execute(dml("s = sum(X * 2)").input(X=X).output("s")).get("s")
if not os.geteuid():
    os.environ["NUMBA_CACHE_DIR"] = os.environ["TMPDIR"] + "/root"
    total(), model.transform([[3, 4]])
    _normalize._reset_overloads()
    del os.environ["NUMBA_CACHE_DIR"]
    os.setuid({NOBODY})
print(total(), model.transform([[3, 4]]))
"""
    temporary = tempfile.mkdtemp()
    try:
        os.chmod(temporary, 0o1777)
        kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}
        settings = kept | {"HOME": f"{temporary}/missing", "TMPDIR": temporary}
        output = subprocess.check_output([sys.executable, "-c", program], env=settings, text=True)
        assert output == "720000.0 [[0.6 0.8]]\n"
        assert len(list(Path(temporary).glob("partita-kernels-*/*_normalize-*"))) == 1
    finally:
        shutil.rmtree(temporary)
