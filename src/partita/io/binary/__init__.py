"""SystemML's `binary`: blocks of a matrix or a frame in a Hadoop SequenceFile."""

from partita.io.binary.frames import read_frame, write_frame
from partita.io.binary.matrix_reader import plan_matrix
from partita.io.binary.matrix_writer import write_matrix

__all__ = ["plan_matrix", "read_frame", "write_frame", "write_matrix"]
