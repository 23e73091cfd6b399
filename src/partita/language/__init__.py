"""DML: its grammar, its translation to Python code objects, and its builtins."""
