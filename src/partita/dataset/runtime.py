"""Where and how work runs."""

from __future__ import annotations

import os
import re
import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from partita.blocks.errors import PartitaError
from partita.blocks.locks import kept_property
from partita.blocks.machine import machine_memory
from partita.blocks.room import TooLarge, check_room
from partita.blocks.spelling import bytes_text
from partita.engines.threads import Threads

if TYPE_CHECKING:
    from partita.engines.base import Engine

# Up to about here NumPy's temporaries stay in cache, and planning a pass costs more than it saves.
LAZY_CELLS = 250_000
# A job on a cluster takes longer than the driver needs for a pass over this much.
_DRIVER_BYTES = 8_000_000
_PARTITION_BYTES = 32 << 20
_LEAST_MEMORY = 1_000_000
PRODUCT_STRATEGIES = ("broadcast", "rows-by-columns", "columns-by-rows", "summa", "cannon")
MOST_PARTITIONS = 1_000_000


def _from_environment(name: str) -> int | None:
    text = os.environ.get(name)
    if text is not None and not text.isdecimal():
        raise PartitaError(f"{name} must be a whole number, not {text!r}")
    return None if text is None else int(text)


def parse_memory(size: float | str) -> int:
    """Bytes, from a number or from text such as "200MB", "1.5 GiB" or "4g"."""
    found = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d\d?)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if found:
        count = int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))
        if count >= _LEAST_MEMORY:
            return count
    raise ValueError(f'memory must be a size of at least 1 MB, such as "200MB" or "2GB", not {size!r}')


class Runtime:
    """An engine, a budget of memory for this process, and the planner's settings.

    `engine` is what `MLContext` takes. A matrix with more than `lazy_cells` cells is planned, and a smaller
    one goes straight to NumPy. A planned one with more than `driver_bytes`, or that the budget has no room
    for, lives on the engine in partitions of about `partition_bytes`. With `native` off, passes run NumPy
    on each tile. `disabled_rules` names rewrites that must not fire. `product` names the strategy for every
    product of two large matrices, in place of the one that is predicted to move least.
    """

    def __init__(
        self,
        engine: Any = None,
        *,
        memory: float | str | None = None,
        lazy_cells: int | None = None,
        driver_bytes: int | None = None,
        partition_bytes: int | None = None,
        native: bool = True,
        disabled_rules: Iterable[str] = (),
        product: str | None = None,
    ) -> None:
        if product is not None and product not in PRODUCT_STRATEGIES:
            raise ValueError(f"product must be one of {', '.join(PRODUCT_STRATEGIES)}, not {product!r}")
        self.product = product
        self.memory = machine_memory() // 2 if memory is None else parse_memory(memory)
        self.threads = engine if isinstance(engine, Threads) else Threads()
        on_threads = (
            engine is None or engine is self.threads or (isinstance(engine, str) and engine == "threads")
        )
        if not on_threads:
            from partita.engines.choice import connect

            self.engine = connect(engine)
        self.on_cluster = not on_threads and not self.engine.is_local
        self.lazy_cells = _first(lazy_cells, _from_environment("PARTITA_LAZY_CELLS"), LAZY_CELLS)
        usual = _DRIVER_BYTES if self.on_cluster else 1 << 62
        self.driver_bytes = _first(driver_bytes, _from_environment("PARTITA_DRIVER_BYTES"), usual)
        self.partition_bytes = partition_bytes or min(_PARTITION_BYTES, self.memory // 32)
        self.native = native
        self.disabled_rules = frozenset(disabled_rules)
        self._charged: dict[weakref.finalize[Any, Any], int] = {}
        if not on_threads:
            _sharing.add(self)

    @kept_property
    def engine(self) -> Engine:
        from partita.engines.local import Local

        return Local(self.threads, self.memory // 2)

    def close(self) -> None:
        """Close the engine, unless another runtime still uses it."""
        _sharing.discard(self)
        if "engine" in vars(self) and not any(other.engine is self.engine for other in list(_sharing)):
            self.engine.close()

    def has_room(self, size: int) -> bool:
        """Whether the driver may keep so many more bytes whole. Partitions get the budget's other half."""
        if size * 4 > self.memory:
            return False
        self._charged = {mark: held for mark, held in self._charged.copy().items() if mark.alive}
        return 2 * (size + sum(self._charged.values())) <= self.memory

    def charge(self, block: Any, size: int) -> None:
        """Count a whole matrix against the budget for as long as it lives."""
        if size * 256 > self.memory:
            self._charged[weakref.finalize(block, int)] = size

    def stays_on_driver(self, size: int) -> bool:
        return size <= self.driver_bytes and self.has_room(size)

    def check_fits(self, size: int, what: str) -> None:
        """Refuse to bring `what` into this process whole, if it is larger than the budget."""
        if size > self.memory:
            raise TooLarge(
                f"{what} is needed whole, but it takes {bytes_text(size)} and the memory budget is "
                f"{bytes_text(self.memory)}; raise it with memory= or --memory"
            )

    def check_storable(self, size: float, rows: int, what: str) -> None:
        """Refuse to make `what` on the engine, if that could only end with a full disk. No row is split."""
        check_room(size / max(1, rows), f"each row of {what}")
        if size <= self.memory:
            return
        import shutil
        import tempfile

        if self.on_cluster:  # its disks cannot be seen from here
            room, holder = MOST_PARTITIONS * self.partition_bytes, f"{MOST_PARTITIONS:,} partitions"
        else:
            room = self.memory + shutil.disk_usage(tempfile.gettempdir()).free
            holder = "the memory budget and the disk that TMPDIR chooses"
        if size > room:
            raise TooLarge(f"{what} takes {bytes_text(size)}, and {holder} have room for {bytes_text(room)}")


_sharing: weakref.WeakSet[Runtime] = weakref.WeakSet()  # those that were given their engine


def _first(*choices: int | None) -> int:
    return next(choice for choice in choices if choice is not None)
