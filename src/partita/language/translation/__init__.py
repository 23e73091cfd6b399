"""From a syntax tree to a Python function: analyses first, then the `ast` that they allow."""
