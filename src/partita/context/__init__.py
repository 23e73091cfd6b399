"""SystemML's Python interface: the context, scripts and results."""
