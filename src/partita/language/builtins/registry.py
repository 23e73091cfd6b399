"""Declaring builtins.

A builtin is an annotated function with a one-line docstring, in a module that has
`from __future__ import annotations` and is listed in `FAMILIES`:

    @builtin("inv", "inverse")
    def invert(a: Dense) -> Dense:
        \"\"\"The inverse of a square matrix.\"\"\"

- Parameters keep their names and defaults in DML. `lambda_` is `lambda`, and `index__return` is
  `index.return`. `*rest` and `**named` work; keyword-only parameters do not. If parameters are
  positional-only and there is no `**named`, a name that matches none of them is ignored.
- Annotations convert and check. `Matrix` may be lazy, `Block` is computed, and `Dense` is computed and
  dense. `bool`, `int`, `float` and `str` cast any scalar; `Scalar` is any of those as it is, and `Number`
  is a number that may be lazy. There are also `Frame`, `ValueList`, `Value` and unions with `|`.
- A first parameter of type `Session` is supplied. Several results are a `tuple[...]`.
- A name may be declared again for other counts or types of arguments: a call takes the first declaration
  that suits it. Operators are builtins too, so that is also how `==` or `cbind` learns a new type.
- A builtin never changes its arguments, and returns no NumPy scalars. It raises `PartitaError` with a
  message alone.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from partita.blocks.locks import kept_property
from partita.graph.aggregates import Summary
from partita.graph.cellwise import Cellwise
from partita.graph.operation import Operation, Public, declared_operations
from partita.language.conversions import type_named
from partita.language.kinds import Kind
from partita.language.operation_kinds import result_kind
from partita.language.signatures import Callee, Parameter, Signature
from partita.language.values import Value

if TYPE_CHECKING:
    from partita.language.session import Session

Declared = TypeVar("Declared", bound=Callable[..., Any])
KindRule = Callable[[Sequence[Kind]], Kind]


class Builtin(Callee):
    """`summary` and `family` are for the reference in the docs."""

    is_native = True

    def __init__(self, name: str, summary: str, family: str) -> None:
        self.name = name
        self.summary = summary
        self.family = family
        BUILTINS.setdefault(name, []).append(self)


BUILTINS: dict[str, list[Builtin]] = {}


def takes_session(function: Callable[..., Any]) -> bool:
    return "Session" in function.__annotations__.values()


class FunctionBuiltin(Builtin):
    """Its signature is read on first use, so declaring costs almost nothing at start-up."""

    def __init__(self, name: str, function: Callable[..., Value], kind: KindRule | None) -> None:
        super().__init__(name, function.__doc__ or "", function.__module__.rpartition(".")[2])
        self.function = function
        self._kind = kind
        self._wants_session = takes_session(function)

    @kept_property
    def signature(self) -> Signature:
        declared = list(inspect.signature(self.function).parameters.values())[self._wants_session :]
        parameters, rest, named_rest = [], None, None
        for python in declared:
            name = python.name.rstrip("_").replace("__", ".")
            required = python.default is python.empty
            parameter = Parameter(name, type_named(python.annotation), required, python.default)
            if python.kind is python.VAR_POSITIONAL:
                rest = parameter
            elif python.kind is python.VAR_KEYWORD:
                named_rest = parameter
            elif python.kind is python.KEYWORD_ONLY:
                raise TypeError(f"{self.name} has a keyword-only parameter")
            else:
                parameters.append(parameter)
        positional_only = any(python.kind is python.POSITIONAL_ONLY for python in declared)
        return Signature(parameters, rest, named_rest, positional_only)

    def results(self, arguments: Sequence[Kind]) -> list[Kind]:
        if self._kind:
            return [self._kind(arguments)]
        annotation = self.function.__annotations__["return"]
        if annotation in ("None", "NoReturn"):
            return []
        several = annotation.startswith("tuple[")
        return [type_named(name).kind for name in (annotation[6:-1].split(",") if several else [annotation])]

    def entry(self, session: Session) -> Callable[..., Value]:
        return partial(self.function, session) if self._wants_session else self.function


class OperationBuiltin(Builtin):
    """One of the algebra's operations, called with nothing in between."""

    def __init__(self, name: str, op: Operation, public: Public) -> None:
        super().__init__(name, public.summary, _family_of(op))
        self.op = op
        self._operands = public.operands

    @kept_property
    def signature(self) -> Signature:
        operand = type_named("Matrix | Number" if isinstance(self.op, Cellwise) else "Matrix")
        parameters = [Parameter(name, operand) for name in self._operands]
        return Signature(parameters, ignores_unknown_names=True)

    def results(self, arguments: Sequence[Kind]) -> list[Kind]:
        return [result_kind(self.op, arguments)]

    def entry(self, session: Session) -> Callable[..., Value]:
        return session.algebra.function(self.op)


def is_arithmetic(name: str, operands: int) -> bool:
    """Whether the builtin works cell by cell, and gives a double for a double as a matrix would."""
    return any(
        isinstance(declared, OperationBuiltin)
        and isinstance(declared.op, Cellwise)
        and declared.op.gives in ("double", "same")
        and len(declared.signature.parameters) == operands
        for declared in BUILTINS.get(name, ())
    )


def builtin(*names: str, kind: KindRule | None = None) -> Callable[[Declared], Declared]:
    """Declare a function under these names. `kind` may say more of its result than the annotation can."""

    def declare(function: Declared) -> Declared:
        for name in names:
            FunctionBuiltin(name, function, kind)
        return function

    return declare


def declare_operations() -> None:
    """A builtin for each name under which an operation is `offered`."""
    for op in list(declared_operations().values()):
        if op.public:
            for name in op.public.names:
                OperationBuiltin(name, op, op.public)


def _family_of(op: Operation) -> str:
    if op.public and not op.public.names[0][0].isalpha():
        return "operators"
    return (
        "cells" if isinstance(op, Cellwise) else "aggregates" if isinstance(op, Summary) else "construction"
    )
