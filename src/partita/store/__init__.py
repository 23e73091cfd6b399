"""Where a process keeps partitions: in memory up to a budget, and then in private files."""

from partita.store.shelves import FolderStore, Lost, Store
from partita.store.spill import size_of

__all__ = ["FolderStore", "Lost", "Store", "size_of"]
