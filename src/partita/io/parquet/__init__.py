"""Parquet, through PyArrow."""

from partita.io.parquet.reader import plan_matrix, plan_table, read_frame
from partita.io.parquet.writer import write_frame, write_matrix, write_table

__all__ = ["plan_matrix", "plan_table", "read_frame", "write_frame", "write_matrix", "write_table"]
