import gc
import os
import socket
import ssl
import subprocess
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection

import engine_checks as checks
import numpy as np
import psutil
import pytest
from engine_checks import eventually

from partita.dataset.parts import upload
from partita.engines.choice import connect
from partita.store.folders import clear_leftovers

distributed = pytest.importorskip("distributed")


def test_the_scheduler_does_not_grow(dask_client):
    def sizes():
        gc.collect()
        scheduler = dask_client.cluster.scheduler
        return len(scheduler.tasks), len(scheduler.task_groups), len(scheduler.task_prefixes)

    engine = connect(dask_client)
    checks.agrees_with_threads(engine)
    before = sizes()
    checks.agrees_with_threads(engine)
    checks.iterate(engine)
    eventually(lambda: all(now <= then for now, then in zip(sizes(), before, strict=True)))


@pytest.mark.parametrize("deaths", [1, 2])
def test_killed_workers_replacements_take_over_their_slots(dask_client, deaths):
    def processes():
        return checks.on_every_slot(engine, lambda store: os.getpid())

    engine = connect(dask_client)
    eventually(lambda: len(set(processes())) == 2)
    victims = set(processes()[:deaths])
    checks.survives(engine, lambda: [os.kill(victim, 9) for victim in victims])
    eventually(lambda: len(set(processes()) - victims) == 2)


def test_a_store_spills_under_the_worker_s_directory_beyond_its_share(dask_client):
    def fill(store):
        worker = distributed.get_worker()
        total, store._total = store._total, 0
        store.put("over", 0, np.ones(9))
        store._total = total
        return total / worker.memory_manager.memory_limit, store._existing_folder(), worker.local_directory

    engine = connect(dask_client)
    for share, folder, directory in checks.on_every_slot(engine, fill):
        assert 0.1 < share < 0.6
        assert str(folder.parent) == directory
    engine.discard("over")


def test_the_workers_drop_the_data_of_a_client_that_just_leaves(dask_client):
    def leases():
        def held():
            from partita.engines.dask_worker import _stores

            return {lease for stores in _stores.values() for lease, _ in stores}

        return set().union(*dask_client.run(held).values())

    before = leases()
    with distributed.Client(dask_client.cluster, set_as_default=False) as client:
        parts = upload(connect(client), [1, 2])
        assert leases() - before
    eventually(lambda: leases() <= before)
    with pytest.raises(Exception, match="Client has been closed"):
        list(parts.fetch())


def test_a_local_cluster_wants_its_key_and_serves_no_page(dask_client):
    scheduler = dask_client.cluster.scheduler
    workers = list(scheduler.workers.values())
    anonymous = ssl.create_default_context(cadata=dask_client.security.tls_ca_file)
    anonymous.check_hostname = False
    for address in (
        scheduler.address,
        *(own for worker in workers for own in (worker.address, worker.nanny)),
    ):
        assert address.startswith("tls://127.0.0.1:")
        plain = socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), 60)
        with plain, suppress(ssl.SSLError, ConnectionError), anonymous.wrap_socket(plain) as connection:
            assert connection.recv(1) == b""  # one that is let in is greeted
    pages = [
        (scheduler.http_server.port, "/info/main/logs.html"),
        (workers[0].services["dashboard"], "/health"),
    ]
    for port, page in pages:
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("GET", page)
            assert connection.getresponse().status == 404


def test_a_local_cluster_needs_no_main_guard_and_leaves_nothing(tmp_path):
    script, scratch = tmp_path / "unguarded.py", tmp_path / "scratch"
    scratch.mkdir()
    script.write_text(
        "import psutil, partita\n"
        "ml = partita.MLContext('dask')\n"
        "ml.execute(partita.dml('print(sum(matrix(1, 2000, 1000) + seq(1, 2000)))'))\n"
        "ours = [psutil.Process(), *psutil.Process().children(recursive=True)]\n"
        "print(*{c.laddr.ip for p in ours for c in p.net_connections() if c.status == 'LISTEN'})\n"
    )
    done = subprocess.run(  # it ends only when no worker holds the pipes any more
        [sys.executable, script],
        env={**os.environ, "TMPDIR": str(scratch)},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert (done.returncode, done.stderr) == (0, "")
    total, addresses = done.stdout.splitlines()
    assert (float(total), addresses) == (1000 * (2000 + 2000 * 2001 / 2), "127.0.0.1")
    assert not list(scratch.glob("partita-*"))


def test_busy_workers_end_with_a_killed_driver(tmp_path):
    text = (
        "import os, time; from partita.engines.dask_local import LocalWorkers\n"
        "workers = LocalWorkers(1); print(workers._process.pid, flush=True)\n"
        "busy = workers.client.submit(lambda driver: os.kill(driver, 9) or time.sleep(600), os.getpid())\n"
        "time.sleep(600)"
    )
    done = subprocess.run(  # it ends only when no worker holds the pipes any more
        [sys.executable, "-c", text],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        timeout=200,
    )
    assert done.returncode == -9
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: psutil.Process(int(done.stdout)).status() == "zombie")
    assert list(tmp_path.iterdir())
    clear_leftovers(str(tmp_path))
    assert not list(tmp_path.iterdir())


def test_a_local_cluster_is_quiet_until_its_last_connection_ends():
    code = (
        "import logging; from distributed.deploy import Cluster\n"
        "from partita.engines.dask_local import LocalWorkers\n"
        "usual = Cluster._close\n"
        "async def close(self):\n"
        "    logging.getLogger('distributed.batched').info('closed'); print(1); await usual(self)\n"
        "Cluster._close = close; workers = LocalWorkers(1); workers.close()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("1\n", "")
