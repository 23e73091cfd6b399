"""Files: one module a format, behind `read` and `write`."""

from partita.io.access import read, write
from partita.io.formats import Value

__all__ = ["Value", "read", "write"]
