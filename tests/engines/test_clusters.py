"""What holds on both real engines."""

import os
import signal
import sys
import types
from functools import partial
from pathlib import Path

import engine_checks as checks
import numpy as np
import pytest

from partita import MLContext, PartitaError, dml
from partita.dataset.orders import Made
from partita.dataset.parts import generate, run_pass, upload
from partita.dataset.runtime import Runtime
from partita.engines import cluster, remote
from partita.engines.choice import connect


def numbers(engine, count=4):
    return generate(engine, count, lambda site: site.number)


def test_there_is_one_engine_for_each_cluster(spec, engine):
    assert connect(getattr(spec, "sparkContext", spec)) is engine
    assert engine.slots == 2


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_programs(engine, seed):
    checks.run_random_program(engine, seed)


def test_results_agree_with_threads_and_nothing_stays(engine):
    before = checks.stored_names(engine)
    checks.agrees_with_threads(engine)
    assert checks.stored_names(engine) <= before


def test_traffic_is_flat_at_ten_times_the_rows(engine):
    def moved(rows):
        script = dml(checks.DESCENT).input(**checks.regression(rows)).output("w")
        return MLContext(runtime=Runtime(engine, lazy_cells=100, driver_bytes=1000)).execute(script).traffic

    few, many = moved(2000), moved(20_000)
    assert many.passes == few.passes
    assert many.bytes_moved < 1.1 * few.bytes_moved
    assert many.bytes_loaded > 9 * few.bytes_loaded


class Refusal(Exception):
    pass


def test_an_exception_arrives_once_with_its_partition(engine, tmp_path):
    def fail(site, number):
        if number == 3:
            with open(tmp_path / "calls", "a") as calls:
                calls.write("x")
            raise Refusal("not this one")
        return Made((np.ones(5),))

    before = checks.stored_names(engine)
    with pytest.raises(Refusal, match="not this one") as caught:
        run_pass(fail, [numbers(engine)], outputs=1)
    assert "in partition 3" in caught.value.__notes__
    assert (tmp_path / "calls").read_text() == "x"
    del caught
    assert checks.stored_names(engine) <= before


def test_a_worker_that_dies_in_a_task_changes_nothing(engine, tmp_path):
    def die_once(store):
        try:
            (tmp_path / "died").touch(exist_ok=False)
        except FileExistsError:
            return
        os.kill(os.getpid(), signal.SIGKILL)

    checks.survives(engine, lambda: engine.run({0: die_once}))
    assert (tmp_path / "died").exists()
    if hasattr(engine, "client"):
        engine.client.wait_for_workers(2, timeout=60)


def test_blas_has_one_thread(engine):
    def threads(store):
        from threadpoolctl import threadpool_info

        return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    assert checks.on_every_slot(engine, threads) == [{1}, {1}]


def test_a_worker_without_the_package_says_so(engine, monkeypatch):
    def absent(function):
        return remote.guarded(types.SimpleNamespace(__module__="partita_elsewhere", __name__="serve"))

    monkeypatch.setattr(sys.modules[type(engine).__module__], "guarded", absent)
    with pytest.raises(PartitaError, match=r"the workers need Partita .* install it there"):
        list(numbers(engine).fetch())


def test_another_version_is_refused(engine, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "0.0.0")
    with pytest.raises(PartitaError, match=r"the driver has 0\.0\.0"):
        list(numbers(engine).fetch())


def test_large_payloads_and_messages_arrive_whole(engine, monkeypatch):
    monkeypatch.setattr(sys.modules[type(engine).__module__], "_LARGEST_TASK", 4 << 20, raising=False)
    cells = np.random.default_rng(0).random(1_200_000)

    def keep(store, messages):
        store.put("message", 0, messages)

    assert engine.exchange({0: partial(lambda x, store: ("sent", {1: x}), cells)}, keep) == {0: "sent"}
    np.testing.assert_array_equal(engine.run({1: lambda store: store.get("message", 0)})[1], [cells])
    engine.discard("message")


def test_closing_removes_the_files_and_the_cluster_lives_on(engine):
    def spill(store):
        store._total = 0
        store.put("spilled", 0, np.ones(9))
        return store._existing_folder()

    parts = upload(engine, [1, 2, 3])
    folders = checks.on_every_slot(engine, spill)
    for folder in folders:
        assert (folder / "spilled" / "0").exists()
        assert folder.stat().st_mode & 0o077 == 0
    engine.close()
    assert not any(map(Path.exists, folders))
    assert list(parts.fetch()) == [1, 2, 3]


def test_the_last_context_closes_a_shared_engine():
    from mock_cluster import MockCluster

    engine = MockCluster()
    with MLContext(engine):
        with MLContext(engine):
            parts = upload(engine, [1, 2])
        assert checks.stored_names(engine) == {parts.lineage.name}
    assert not checks.stored_names(engine)
