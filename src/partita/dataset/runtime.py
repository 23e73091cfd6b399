"""Where and how work runs."""

from __future__ import annotations

import os
from collections.abc import Iterable

from partita.blocks.errors import PartitaError
from partita.engines import Engine
from partita.engines.threads import Threads

# Up to about here NumPy's temporaries stay in cache, and planning a pass costs more than it saves.
LAZY_CELLS = 250_000


def _default_lazy_cells() -> int:
    text = os.environ.get("PARTITA_LAZY_CELLS", str(LAZY_CELLS))
    if not text.isdecimal():
        raise PartitaError(f"PARTITA_LAZY_CELLS must be a whole number, not {text!r}")
    return int(text)


def _half_of_memory() -> int:
    if not hasattr(os, "sysconf"):
        return 4 << 30
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2


class Runtime:
    """An engine and the planner's settings.

    A matrix with more than `lazy_cells` cells is planned, and a smaller one goes straight to NumPy.
    The planner stores a result by choice only if it takes under half of `memory` bytes. With `native`
    off, passes run NumPy on each tile. `disabled_rules` names rewrites that must not fire.
    """

    __slots__ = ("disabled_rules", "engine", "lazy_cells", "memory", "native")

    def __init__(
        self,
        engine: Engine | None = None,
        *,
        lazy_cells: int | None = None,
        memory: int | None = None,
        native: bool = True,
        disabled_rules: Iterable[str] = (),
    ) -> None:
        self.engine = engine or Threads()
        self.lazy_cells = _default_lazy_cells() if lazy_cells is None else lazy_cells
        self.memory = _half_of_memory() if memory is None else memory
        self.native = native
        self.disabled_rules = frozenset(disabled_rules)
