"""CSV: we find the layout and word the errors; PyArrow parses."""

from partita.io.csv.reader import plan_matrix, read_frame
from partita.io.csv.tables import plan_table
from partita.io.csv.writer import write_frame, write_matrix, write_table

__all__ = ["plan_matrix", "plan_table", "read_frame", "write_frame", "write_matrix", "write_table"]
