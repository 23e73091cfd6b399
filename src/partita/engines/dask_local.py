"""A Dask cluster on this machine."""

from __future__ import annotations

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import dask
from distributed import Client, LocalCluster, Security, default_client
from distributed.utils import silence_logging_cmgr

from partita.blocks.errors import PartitaError
from partita.engines.tls import keep_failures_apart
from partita.extras import require
from partita.store.folders import PrivateFolder

_START_SECONDS = 120


class LocalWorkers:
    """A scheduler in this process and worker processes with one thread each, all on loopback.

    Whoever can connect to Dask can run code there, so it wants a key that only this user can read, and
    serves no web page. The workers start from Dask's command. LocalCluster's own would run the user's script
    again unless it guards its main code, and would die of a Ctrl-C at the terminal.
    """

    def __init__(self, count: int, memory: str = "auto") -> None:
        require("cryptography")
        keep_failures_apart()
        with ExitStack() as started:
            # LocalCluster's own silence ends before its last connection does, which may log a traceback.
            started.enter_context(silence_logging_cmgr(logging.WARNING))
            self._folder = PrivateFolder()
            started.callback(self._folder.remove)
            security = Security.temporary()
            settings = {
                "temporary-directory": str(self._folder.path),
                "distributed.scheduler.http.routes": [],
            }
            with dask.config.set(settings):
                self._cluster = LocalCluster(
                    n_workers=0,
                    host="127.0.0.1",
                    protocol="tls://",
                    security=security,
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                )
            started.callback(self._cluster.close)
            self._process = self._start_workers(count, memory, security)
            started.callback(self._kill_workers)
            self.client = Client(self._cluster, set_as_default=current_client() is None)
            started.callback(self.client.close)
            self._await_workers(count)
            self.close = started.pop_all().close

    def _start_workers(self, count: int, memory: str, security: Security) -> subprocess.Popen[bytes]:
        certificate, key = self._folder.path / "certificate.pem", self._folder.path / "key.pem"
        for file, text in ((certificate, security.tls_ca_file), (key, security.tls_worker_key)):
            file.touch(0o600)
            file.write_text(text)
        settings = {"COMM__REQUIRE_ENCRYPTION": True, "COMM__TLS__CA_FILE": certificate}
        for role in ("WORKER", "CLIENT"):  # a task may open a client
            settings |= {f"COMM__TLS__{role}__CERT": certificate, f"COMM__TLS__{role}__KEY": key}
        options = {
            "nworkers": count,
            "nthreads": 1,
            "memory-limit": memory,
            "protocol": "tls",
            "host": "127.0.0.1",
            "dashboard-address": "127.0.0.1:0",
            "local-directory": self._folder.path,
            "death-timeout": _START_SECONDS,
        }
        command = [
            sys.executable,
            "-P",
            "-m",
            "partita.engines.dask_command",
            self._cluster.scheduler_address,
        ]
        return subprocess.Popen(
            [*command, "--no-dashboard", *(f"--{name}={value}" for name, value in options.items())],
            env={
                "DASK_LOGGING__DISTRIBUTED": "error",
                **os.environ,
                **{f"DASK_DISTRIBUTED__{name}": str(value) for name, value in settings.items()},
                "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
                "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            },
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def _await_workers(self, count: int) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while len(self.client.nthreads()) < count:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise PartitaError("the workers of the local Dask cluster did not start")
            time.sleep(0.05)

    def _kill_workers(self) -> None:
        """The workers hold nothing worth a slow farewell, and one in a long task would not answer."""
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL)
        self._process.__exit__(None, None, None)  # closes the pipe, and waits


def current_client() -> Client | None:
    try:
        return default_client()
    except ValueError:
        return None
