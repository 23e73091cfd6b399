"""Wording the system's errors as ours, and noticing a file that changes."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from partita.blocks.errors import PartitaError
from partita.io.parts import Part
from partita.io.resources import on_threads


@contextmanager
def failing_as(attempt: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error) as error:
        raise PartitaError(f"{attempt}: the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        raise PartitaError(f"{attempt}: {error.strerror or error}") from None
    except UnicodeEncodeError as error:
        raise PartitaError(f"{attempt}: {error}") from None
    except PartitaError:  # which may also be a MemoryError, and says more
        raise
    except MemoryError:
        raise PartitaError(f"{attempt}: there is not enough memory") from None


@contextmanager
def reading(name: str, parts: Iterable[Part]) -> Iterator[None]:
    """A file that changed explains any other error."""
    with failing_as(f"cannot read {name}"):
        try:
            yield
        finally:
            distinct = list(dict.fromkeys(parts))
            for part, is_unchanged in zip(distinct, on_threads(Part.is_unchanged, distinct), strict=True):
                if not is_unchanged:
                    raise PartitaError(
                        f"{part.name} changed while it was being read, or before a lost part was read again"
                    ) from None
