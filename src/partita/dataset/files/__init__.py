"""Files in partitions: each worker reads and writes its own part."""

from partita.dataset.files.loading import read_matrix, read_partitions, read_value
from partita.dataset.files.saving import write_matrix, write_partitions, write_value

__all__ = ["read_matrix", "read_partitions", "read_value", "write_matrix", "write_partitions", "write_value"]
