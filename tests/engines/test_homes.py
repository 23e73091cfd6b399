from collections import Counter

from partita.engines.homes import Homes


def settled(slots, **cores):
    homes = Homes(slots)
    homes.settle(cores)
    return homes


def test_slots_follow_the_cores():
    assert Counter(settled(6, a=1, b=2, c=3).workers) == {"a": 1, "b": 2, "c": 3}


def test_only_the_slots_of_a_lost_worker_move():
    homes = settled(6, a=2, b=2, c=2)
    before = [homes.take(slot) for slot in range(6)]
    homes.settle({"a": 2, "c": 2})
    assert Counter(homes.workers) == {"a": 3, "c": 3}
    assert all(homes.take(slot) == home for slot, home in enumerate(before) if home.worker != "b")


def test_a_new_worker_relieves_the_overloaded_and_their_stores_are_dropped_once():
    homes = settled(4, a=2)
    before = [homes.take(slot) for slot in range(4)]
    homes.settle({"a": 2, "b": 2})
    after = [homes.take(slot) for slot in range(4)]
    moved = [slot for slot in range(4) if after[slot].worker == "b"]
    assert len(moved) == 2
    assert [name for home in after for name in home.abandoned] == [before[slot].store for slot in moved]
    assert all(after[slot].store != before[slot].store for slot in moved)


def test_a_spare_worker_moves_nothing():
    homes = settled(2, a=1, b=1)
    before = homes.workers
    homes.settle({"a": 1, "b": 1, "c": 8})
    assert homes.workers == before
