"""Partitions, passes over them, and the runtime that passes run on."""
