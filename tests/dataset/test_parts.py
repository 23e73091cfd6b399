"""Partitioned values: merging, spilling, and recovery from lineage."""

import gc
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from mock_cluster import MockCluster

from partita import PartitaError
from partita.dataset import parts as parts_module
from partita.dataset.lineage import ancestors
from partita.dataset.orders import Made
from partita.dataset.parts import run_pass, upload
from partita.dataset.runtime import Runtime, parse_memory
from partita.store import Lost, Store


def nesting(site, value):
    return Made(partial=str(value))


def bracket(first, second):
    return f"({first} {second})"


def advance(site, state):
    return Made((state * 0.99 + 1,))


@pytest.mark.parametrize("count", [1, 2, 7, 50])
def test_partials_merge_in_one_tree_on_any_number_of_workers(count):
    engines = [Runtime().engine, *(MockCluster(slots) for slots in (1, 2, 3, 8, 13))]
    trees = {run_pass(nesting, [upload(engine, range(count))], merge=bracket)[1] for engine in engines}
    (tree,) = trees
    assert tree.replace("(", "").replace(")", "").split() == [str(number) for number in range(count)]


def test_a_long_run_checkpoints_and_recovers(monkeypatch):
    monkeypatch.setattr(parts_module, "_LEAST_LINEAGE", 500_000)
    cluster, expected = MockCluster(2), np.arange(8.0).reshape(4, 2)
    state = upload(cluster, list(expected))
    for step in range(400):
        (state,), _ = run_pass(advance, [state], outputs=1)
        expected = expected * 0.99 + 1
        if step % 97 == 5:
            cluster.lose(step % 2)
    np.testing.assert_array_equal(list(state.fetch()), expected)
    assert len(list(ancestors([state.lineage], lambda _: True))) < 100


def test_a_source_that_changed_is_not_silently_used_again():
    cluster, values = MockCluster(2), np.zeros((2, 3))
    parts = upload(cluster, list(values))
    values += 1
    cluster.lose(1)
    with pytest.raises(PartitaError, match=r"lost partition 1.*has been changed"):
        list(parts.fetch())


def test_workers_drop_what_no_handle_holds():
    cluster = MockCluster(2)
    kept, dropped = (upload(cluster, [np.zeros(100)] * 4) for _ in range(2))
    del dropped
    gc.collect()
    run_pass(nesting, [kept])
    assert sum(store.used for store in cluster.stores) == 4 * 800


def test_a_store_spills_privately_and_cleans_up(tmp_path):
    store = Store(1000, str(tmp_path))
    for number in range(3):
        store.put("x", number, np.full(100, float(number)))
    (folder,) = tmp_path.iterdir()
    assert (store.used, folder.stat().st_mode & 0o777) == (800, 0o700)
    assert [read()[0] for read in store.listing("x").values()] == [0, 1, 2]
    store.close()
    assert not list(tmp_path.iterdir())


def test_a_small_view_does_not_keep_a_spilled_value_mapped(tmp_path):
    store = Store(1000, str(tmp_path))
    store.put("large", 0, np.arange(1000.0))
    large = store.get("large", 0)
    store.put("small", 0, {"head": large[:3]})
    head = store.get("small", 0)["head"]
    assert head.tolist() == [0, 1, 2]
    assert not np.shares_memory(head, large)


def test_small_messages_spill_to_one_file_whose_torn_end_is_ignored(tmp_path):
    store, numbers = Store(1000, str(tmp_path)), [5 << 64, *range(50, 0, -1)]
    for number in numbers:
        store.put("x", number, np.full(100, float(number)), listed=True)
    (log,) = tmp_path.glob("*/x/*")
    assert [read()[99] for read in store.listing("x").values()] == sorted(numbers)
    os.truncate(log, log.stat().st_size - 1)
    readers = store.listing("x")
    assert list(readers) == sorted(numbers[:-1])
    store.drop("x")
    with pytest.raises(Lost):
        readers[2]()


@pytest.mark.skipif(os.name != "posix", reason="it needs file locks")
def test_the_next_run_clears_what_a_killed_one_left_but_not_a_live_ones(tmp_path):
    live = Store(0, str(tmp_path))
    live.put("x", 0, np.ones(3))
    code = "import os, sys; from partita.store import Lost, Store\n"
    code += "store = Store(0, sys.argv[1]); store.put('x', 0, 1); os._exit(0)"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
    assert len(list(tmp_path.iterdir())) == 2
    following = Store(0, str(tmp_path))
    following.put("x", 0, 1)
    following.close()
    assert len(list(tmp_path.iterdir())) == 1
    assert live.get("x", 0).sum() == 3


@pytest.mark.parametrize(
    ("text", "size"), [("200MB", 2e8), ("1.5 GiB", 1.5 * 2**30), ("4g", 4e9), (2e9, 2e9)]
)
def test_sizes_of_memory(text, size):
    assert parse_memory(text) == size


@pytest.mark.parametrize("text", ["200", "lots", "-1GB", ""])
def test_what_is_no_size_of_memory_is_refused(text):
    with pytest.raises(ValueError, match="at least 1 MB"):
        parse_memory(text)


def test_an_error_that_cannot_be_pickled_keeps_its_class_and_what_can_be():
    def fail(site, value):
        error = PartitaError("no good")
        error.lock = threading.Lock()
        raise error

    with pytest.raises(PartitaError, match="no good") as caught:
        run_pass(fail, [upload(MockCluster(2), range(2))])
    assert (caught.value.message, caught.value.position) == ("no good", None)
