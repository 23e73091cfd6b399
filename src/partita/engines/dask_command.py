"""Dask's command for workers, in a process group that ends when its standard input does."""

import os
import signal
import sys
import threading

from partita.engines.tls import keep_failures_apart

keep_failures_apart()  # outside the guard, since each worker's process imports this module again


def _end_with_driver() -> None:
    """However the driver dies, the pipe closes. A worker in a long task would not notice its scheduler go."""
    while os.read(0, 1):
        pass
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_end_with_driver, daemon=True).start()
    from distributed.cli.dask_worker import main

    main()
