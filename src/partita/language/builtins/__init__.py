"""DML's native builtins, one family a module. `registry` says how to declare one."""

from importlib import import_module

from partita.language.builtins.registry import BUILTINS, declare_operations

# A name's declarations are tried in this order, after the graph's operations.
FAMILIES = (
    "operators",
    "cells",
    "aggregates",
    "casts",
    "construction",
    "reorganising",
    "distinct",
    "cumulative",
    "grouping",
    "statistics",
    "distributions",
    "linalg",
    "fourier",
    "images",
    "channels",
    "recurrent",
    "printing",
    "files",
    "lists",
    "frames",
    "cleaning",
    "transforms",
    "control",
)

# What we refuse by name, when it is reached.
EXCLUDED = {
    "paramserv": "parameter servers are not supported",
    "federated": "federated matrices are not supported",
    "compress": "compressed matrices are not supported",
    "decompress": "compressed matrices are not supported",
    "quantize_compress": "compressed matrices are not supported",
    "lineage": "lineage tracing is not supported",
    "autoDiff": "it needs lineage tracing, which is not supported",
    "sql": "reading through JDBC is not supported",
    "transform": "SystemML 1.0 replaced it with transformencode and transformapply",
    "interQuantile": "SystemDS declares it but cannot run it; use quantile and removeEmpty",
    "rowClassMeet": "it is not supported",
    "rcm": "it is not supported",
    "tensor": "tensors are not supported",
    "&&": "DML evaluates both sides, and spells it '&'",
    "||": "DML evaluates both sides, and spells it '|'",
}

declare_operations()
for _family in FAMILIES:
    import_module(f"{__name__}.{_family}")

__all__ = ["BUILTINS", "EXCLUDED", "FAMILIES"]
