"""The globals of translated code, and the way back from its frames to places in the script.

A Python line number is an index into the list of places, so running code pays nothing to be located.
"""

from __future__ import annotations

import ast
import sys
from bisect import bisect_right
from collections.abc import Callable, Hashable
from types import FrameType, TracebackType
from typing import TypeVar

from partita.blocks.errors import PartitaError, Position
from partita.language.translation import python
from partita.language.values import Value

Located = TypeVar("Located", ast.expr, ast.stmt)


class Namespace:
    def __init__(self) -> None:
        self.globals: dict[str, Value] = {}
        self._names: dict[Hashable, str] = {}
        self._positions: list[Position] = []
        self._lines: dict[int, tuple[list[int], list[int]]] = {}  # by function: offsets, and their lines

    def name(self, key: Hashable, make: Callable[[], Value]) -> str:
        """The global that holds what `make` gave the first time `key` was asked for."""
        if key not in self._names:
            value = make()
            self._names[key] = f"g{len(self._names)}"
            self.globals[self._names[key]] = value
        return self._names[key]

    def once(self, key: Hashable, make: Callable[[], Value]) -> ast.expr:
        return python.load(self.name(key, make))

    def value(self, value: Value) -> ast.expr:
        if value is None or isinstance(value, bool | int | float | str):
            return ast.Constant(value)
        return self.once(value, lambda: value)

    def call(self, function: Callable[..., Value], *arguments: ast.expr) -> ast.expr:
        return python.call(self.value(function), *arguments)

    def at(self, position: Position, node: Located) -> Located:
        """Mark the node, unless it has a more exact place already."""
        if not hasattr(node, "lineno"):
            self._positions.append(position)
            node.lineno = len(self._positions)
        return node

    def define(self, position: Position, parameters: list[str], body: list[ast.stmt]) -> Callable[..., Value]:
        definition = self.at(position, python.function("dml", parameters, body))
        python.spread_lines(definition)
        try:
            code = compile(ast.Module([definition], []), "<dml>", "exec")
        except RecursionError:
            raise PartitaError("this code is nested too deeply to translate", position) from None
        exec(code, self.globals)
        return self.globals.pop("dml")

    def locate(self) -> Position | None:
        """The place that the innermost DML frame has reached."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame.f_globals is not self.globals:
            frame = frame.f_back
        if frame is None:
            return None
        code = frame.f_code  # f_lineno would take time in the function's length
        if code.co_firstlineno not in self._lines:
            spans = [(start, line) for start, _, line in code.co_lines() if line]
            self._lines[code.co_firstlineno] = [start for start, _ in spans], [line for _, line in spans]
        starts, lines = self._lines[code.co_firstlineno]
        return self._positions[lines[bisect_right(starts, frame.f_lasti) - 1] - 1]

    def places(self, traceback: TracebackType | None) -> list[Position]:
        """The DML frames of a traceback, innermost first."""
        places = []
        while traceback is not None:
            if traceback.tb_frame.f_globals is self.globals:
                places.append(self._positions[traceback.tb_lineno - 1])
            traceback = traceback.tb_next
        return places[::-1]

    def close(self) -> None:
        self.globals.clear()
