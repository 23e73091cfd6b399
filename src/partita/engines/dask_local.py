"""A Dask cluster on this machine."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

from distributed import Client, LocalCluster, default_client

from partita.blocks.errors import PartitaError
from partita.store.spill import PrivateFolder

_START_SECONDS = 120
_STOP_SECONDS = 10


class LocalWorkers:
    """A scheduler in this process and worker processes with one thread each, all on loopback.

    The workers start from Dask's command. LocalCluster's own would run the user's script again unless it
    guards its main code, and would die of a Ctrl-C at the terminal.
    """

    def __init__(self, count: int, memory: str = "auto") -> None:
        self._folder = PrivateFolder()
        self._cluster = LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        )
        options = {
            "nworkers": count,
            "nthreads": 1,
            "memory-limit": memory,
            "host": "127.0.0.1",
            "dashboard-address": "127.0.0.1:0",
            "local-directory": self._folder.path,
            "death-timeout": _START_SECONDS,
        }
        command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", self._cluster.scheduler_address]
        self._process = subprocess.Popen(
            [*command, "--no-dashboard", *(f"--{name}={value}" for name, value in options.items())],
            env={
                "DASK_LOGGING__DISTRIBUTED": "error",
                **os.environ,
                "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            },
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.client = Client(self._cluster, set_as_default=current_client() is None)
        try:
            self._await_workers(count)
        except BaseException:
            self.close()
            raise

    def _await_workers(self, count: int) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while len(self.client.nthreads()) < count:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise PartitaError("the workers of the local Dask cluster did not start")
            time.sleep(0.05)

    def close(self) -> None:
        """The workers hold nothing worth a slow farewell, and one in a long task would not answer."""
        self.client.close()
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait(_STOP_SECONDS)
        self._cluster.close()
        self._folder.remove()


def current_client() -> Client | None:
    try:
        return default_client()
    except ValueError:
        return None
