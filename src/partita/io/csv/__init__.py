"""CSV: we find the layout and word the errors; PyArrow parses."""

from partita.io.csv.reader import read_frame, read_matrix
from partita.io.csv.writer import write_frame, write_matrix

__all__ = ["read_frame", "read_matrix", "write_frame", "write_matrix"]
