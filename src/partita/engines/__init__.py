"""Engines run calls beside stored partitions. They know nothing of what a call computes."""
