"""A line that says how a long run is going, for someone who is watching."""

from partita.progress.runs import counted, counting, partition_done, partitions, shown

__all__ = ["counted", "counting", "partition_done", "partitions", "shown"]
