"""Passive nodes, and the operations that they apply, each declared once."""
