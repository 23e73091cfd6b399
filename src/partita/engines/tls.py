"""Keeps one broken TLS connection from breaking the others of its thread.

From Python 3.13, a failed system call stays in the thread's queue of OpenSSL errors, and the next connection
that has to wait is told that it failed: https://github.com/python/cpython/issues/148594. All of a Dask
scheduler's connections share a thread, so it would lose its client whenever a worker hung up.
"""

import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _tidily(call: Callable[..., Any]) -> Callable[..., Any]:
    def method(*arguments: Any, **options: Any) -> Any:
        try:
            return call(*arguments, **options)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                with suppress(ssl.SSLError):  # Python empties the queue when it refuses a cipher
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no-such-cipher")
            raise

    return method


class _TidySocket(ssl.SSLSocket):
    read = _tidily(ssl.SSLSocket.read)
    send = _tidily(ssl.SSLSocket.send)
    do_handshake = _tidily(ssl.SSLSocket.do_handshake)


def keep_failures_apart() -> None:
    """For the connections that this process makes from now on."""
    if sys.version_info >= (3, 13) and ssl.SSLContext.sslsocket_class is ssl.SSLSocket:
        ssl.SSLContext.sslsocket_class = _TidySocket
