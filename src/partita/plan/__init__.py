"""Rewrites, cutting a graph into passes, lowering them to kernels, and reports. Knows no DML."""
