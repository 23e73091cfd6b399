"""What a function's name means in each file of a run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from partita.blocks.errors import PartitaError, Position, Source
from partita.blocks.locks import kept_property
from partita.language.builtins import BUILTINS, EXCLUDED
from partita.language.conversions import Type, type_named
from partita.language.kinds import Kind
from partita.language.parser import parse
from partita.language.script_path import (
    SEALED,
    find_script,
    folder_of,
    installed_script,
    read_script,
    script_names,
)
from partita.language.signatures import Callee, Match, Parameter, Signature, did_you_mean, match_any
from partita.language.syntax import (
    Call,
    Function,
    Import,
    always_assigned,
    own_expressions,
    statements_in,
    subexpressions,
)
from partita.language.values import Value

if TYPE_CHECKING:
    from partita.language.script_path import Place
    from partita.language.session import Session

_PARAMETER_TYPES = {
    "matrix": "Matrix",
    "frame": "Frame",
    "list": "ValueList",
    "int": "int",
    "double": "float",
    "boolean": "bool",
    "string": "str",
    "unknown": "Value",
}
# Returning loses nothing: a pending double stays pending, and a fraction is not cut to an int.
_RESULT_TYPES = _PARAMETER_TYPES | {"double": "float | LazyScalar", "int": "Whole"}
# `lm` is `m_lm` in lm.dml; the other prefixes are for frames and scalars.
_ENTRY_PREFIXES = ("m_", "f_", "s_", "")


class UserFunction(Callee):
    """A function written in DML. It is passed None for each argument that takes its default.

    It is translated again for each set of parameters that are given `selectors`.
    """

    is_native = False

    def __init__(self, definition: Function, scope: Scope, selectors: frozenset[str] = frozenset()) -> None:
        self.name = definition.name
        self.definition = definition
        self.scope = scope
        self.selectors = selectors
        self.selecting_results: set[str] | None = None  # found when a call is first followed
        self._variants: dict[frozenset[str], UserFunction] = {}

    def given(self, selectors: frozenset[str]) -> UserFunction:
        if not selectors:
            return self
        return self._variants.setdefault(selectors, UserFunction(self.definition, self.scope, selectors))

    @property
    def parameter_kinds(self) -> dict[str, Kind]:
        return {
            p.name: p.type.kind._replace(selects=p.name in self.selectors) for p in self.signature.parameters
        }

    @kept_property
    def signature(self) -> Signature:
        return Signature(
            [
                Parameter(
                    declared.name, type_named(_PARAMETER_TYPES[declared.type]), declared.default is None
                )
                for declared in self.definition.parameters
            ]
        )

    @kept_property
    def result_types(self) -> list[Type]:
        """A result that some path leaves unassigned is an error only if the caller uses it."""
        assigned = always_assigned(self.definition.body or []) | {p.name for p in self.definition.parameters}
        return [
            type_named(_RESULT_TYPES[declared.type] + " | Missing" * (declared.name not in assigned))
            for declared in self.definition.results
        ]

    def results(self, arguments: Sequence[Kind]) -> list[Kind]:
        return [
            type_.kind._replace(selects=declared.name in (self.selecting_results or ()))
            for declared, type_ in zip(self.definition.results, self.result_types, strict=True)
        ]

    def entry(self, session: Session) -> Callable[..., Value]:
        return session.translate(self)


class Scope:
    """One script file. `folder` holds it, unless the script was given as text."""

    def __init__(self, library: Library, source: Source, folder: Place | None) -> None:
        self.library = library
        self.module = parse(source)
        self.folder = folder
        self.functions = {name: UserFunction(f, self) for name, f in self.module.functions.items()}
        self._matches: dict[tuple[str | None, ...], list[Match]] = {}
        library.scopes[source] = self

    def matches(self, name: str, argument_names: Sequence[str | None]) -> list[Match]:
        key = (name, *argument_names)
        if key not in self._matches:
            self._matches[key] = match_any(self.overloads(name), argument_names)
        return self._matches[key]

    def defines(self, name: str) -> bool:
        """Whether the name is one of this file's functions, or is in one of its namespaces."""
        return name in self.functions or name.rpartition("::")[0] in self.module.imports

    def overloads(self, name: str) -> Sequence[Callee]:
        namespace, _, bare = name.rpartition("::")
        if namespace:
            return self._in_namespace(namespace, bare)
        if name in self.functions:
            return [self.functions[name]]
        if name in BUILTINS:
            return BUILTINS[name]
        _refuse_excluded(name)
        if found := self.library.on_path(name):
            return found
        qualified = [f"{namespace}::{name}" for namespace in self.module.imports]
        hint = did_you_mean(name, [*script_names(), *BUILTINS, *self.functions]) if len(name) < 100 else ""
        hint = next((f"; did you mean '{q}'?" for q in qualified if self._has(q)), hint)
        raise PartitaError(f"unknown function '{name}'{hint}")

    def reachable(self, name: str) -> list[UserFunction]:
        """A function in a file that this one leads to, by `source` or by calls, nearest first."""
        scopes = [self]
        for scope in scopes:
            if name in scope.functions:
                return [scope.functions[name]]
            scopes += [used for used in dict.fromkeys(scope.used_scopes()) if used not in scopes]
        return []

    def used_scopes(self) -> Iterator[Scope]:
        for sourced in self.module.imports.values():
            with suppress(PartitaError):  # a fault in a file matters only if the file is run
                yield self.library.sourced(self, sourced)
        statements = [s for f in self.module.functions.values() for s in statements_in(f.body or [])]
        expressions = subexpressions(e for statement in statements for e in own_expressions(statement))
        for name in dict.fromkeys(e.function for e in expressions if isinstance(e, Call)):
            if name not in self.functions and name not in BUILTINS:
                with suppress(PartitaError):
                    yield from (function.scope for function in self.library.on_path(name))

    def _has(self, qualified: str) -> bool:
        try:
            return bool(self.overloads(qualified))
        except PartitaError:
            return False

    def _in_namespace(self, namespace: str, name: str) -> list[UserFunction]:
        if namespace not in self.module.imports:
            raise PartitaError(
                f"unknown namespace '{namespace}'{did_you_mean(namespace, self.module.imports)}"
            )
        functions = self.library.sourced(self, self.module.imports[namespace]).functions
        if name not in functions:
            raise PartitaError(f"'{namespace}' has no function '{name}'{did_you_mean(name, functions)}")
        return [functions[name]]

    def sourced_file(self, sourced: Import) -> Place:
        path = os.path.join(sourced.folder, sourced.path)
        if self.library.sealed:
            return installed_script(path, self.folder, sourced.position)
        nearby = [folder for folder in (Path(), self.folder, self.library.main.folder) if folder is not None]
        file = find_script(path, nearby)
        if file is None:
            raise PartitaError(
                f"cannot find '{path}' in the working folder, beside the script or on PARTITA_PATH",
                sourced.position,
            )
        return file


class Library:
    """The files of one run, each parsed when a name in it is first needed.

    A `sealed` run is not trusted: it opens no files but the scripts on the script path.
    """

    def __init__(self, source: Source, folder: Place | None, sealed: bool = False) -> None:
        self.sealed = sealed
        self.scopes: dict[Source, Scope] = {}
        self.found: dict[Position | str, Source] = {}  # by the place of a `source`, or a name on the path
        self._by_path: dict[str, Scope] = {}
        self._native: dict[tuple[str | None, ...], list[Match]] = {}
        self.main = Scope(self, source, None if sealed else folder)

    def check_may_open(self, path: str) -> None:
        """Every builtin that reads or writes a file asks first."""
        if self.sealed:
            raise PartitaError(f"cannot open '{path}': {SEALED}")

    def check_imports(self) -> None:
        for sourced in self.main.module.imports.values():
            self.main.sourced_file(sourced)

    def sourced(self, scope: Scope, sourced: Import) -> Scope:
        loaded = self.load(scope.sourced_file(sourced))
        self.found[sourced.position] = loaded.module.source
        return loaded

    def named(self, name: str) -> Scope | None:
        """The file on the path that is named after a function."""
        file = find_script(f"{name}.dml") if name.replace(".", "_").isidentifier() else None
        if file is None:
            return None
        loaded = self.load(file)
        self.found[name] = loaded.module.source
        return loaded

    def load(self, file: Place) -> Scope:
        path = os.path.realpath(str(file))
        if path not in self._by_path:
            self._by_path[path] = Scope(self, read_script(file), folder_of(file))
        return self._by_path[path]

    def native(self, name: str, argument_names: tuple[str | None, ...]) -> list[Match]:
        """The overloads of a native builtin or operator, whatever functions a script defines."""
        key = (name, *argument_names)
        if key not in self._native:
            _refuse_excluded(name)
            if name not in BUILTINS:
                raise PartitaError(f"there is no builtin '{name}'")
            self._native[key] = match_any(BUILTINS[name], argument_names)
        return self._native[key]

    def on_path(self, name: str) -> list[UserFunction]:
        scope = self.named(name)
        functions = scope.functions if scope else {}
        return [functions[prefix + name] for prefix in _ENTRY_PREFIXES if prefix + name in functions]


def _refuse_excluded(name: str) -> None:
    if name in EXCLUDED:
        raise PartitaError(f"'{name}' cannot be used: {EXCLUDED[name]}")
