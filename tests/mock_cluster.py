"""A cluster in one process: each slot has its own store, all traffic is pickled, and stores can be lost."""

import random

from partita.engines import cluster
from partita.store import Store


class MockCluster(cluster.Cluster):
    """With `loss`, each job wipes a worker with that probability, but never two jobs close together."""

    def __init__(self, slots=2, loss=0.0, seed=0, budget=1 << 30):
        super().__init__(slots)
        self.stores = [Store(budget) for _ in range(slots)]
        self.loss, self.random = loss, random.Random(seed)
        self.jobs = self.losses = self.quiet_until = 0

    def __repr__(self):
        return "a mock cluster"

    def lose(self, slot):
        self.losses += 1
        self.stores[slot].close()

    def _start_job(self):
        self.jobs += 1
        if self.jobs > self.quiet_until and self.random.random() < self.loss:
            self.quiet_until = self.jobs + 40 * (1 + self.losses)
            self.lose(self.random.randrange(self.slots))

    def run_packed(self, payloads):
        self._start_job()
        return {slot: cluster.serve(payload, self.stores[slot]) for slot, payload in payloads.items()}

    def exchange_packed(self, payloads, receiver):
        self._start_job()
        sent = {slot: cluster.send(payload, self.stores[slot]) for slot, payload in payloads.items()}
        for slot, store in enumerate(self.stores):
            cluster.receive(receiver, store, [bags[slot] for _, bags in sent.values() if slot in bags])
        return {slot: reply for slot, (reply, _) in sent.items()}

    def close(self):
        for store in self.stores:
            store.close()
