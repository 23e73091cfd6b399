"""Declared types, and how a value is brought to one."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from partita.algebra import Algebra
from partita.blocks.errors import PartitaError
from partita.blocks.spelling import scalar_text
from partita.language.kinds import (
    BOOLEAN,
    DOUBLE,
    FLAG_BY_TYPE,
    FRAME,
    INT,
    LIST,
    MATRIX,
    MISSING,
    NUMBER,
    PENDING,
    PLAIN,
    STRING,
    VALUE,
    Kind,
    flag_of,
)
from partita.language.tokens import typed_by_text
from partita.language.values import INT_MAX, INT_MIN, Scalar, Value, describe

_NAMED_DOUBLES = {"nan", "inf", "infinity"}


def _number(value: Scalar) -> float:
    if not isinstance(value, str):
        return value
    text = value.strip()
    if text[text.startswith(("+", "-")) :].lower() in _NAMED_DOUBLES:
        return float(text)
    number = typed_by_text(text)
    if isinstance(number, str):
        raise PartitaError(f"{describe(value)} is not a number")
    return number


def to_double(value: Scalar) -> float:
    return float(_number(value))


def to_int(value: Scalar) -> int:
    """Truncates; what lies beyond 64 bits becomes the nearest int, so `Inf` can stand for "no limit"."""
    if type(value) is float and -1e18 < value < 1e18:
        return int(value)
    number = _number(value)
    if math.isnan(number):
        raise PartitaError("NaN cannot be converted to an int")
    return int(max(INT_MIN, min(INT_MAX, number)))


def to_boolean(value: Scalar) -> bool:
    if isinstance(value, str) and value.upper() in ("TRUE", "FALSE"):
        return value.upper() == "TRUE"
    return _number(value) != 0


def _int_if_whole(value: Scalar) -> float:
    number = _number(value)
    return int(number) if INT_MIN <= number <= INT_MAX and number == int(number) else number


class _Member(NamedTuple):
    """One alternative of a type. It is meant for `suits`, leaves `keeps` alone, and makes `gives`.

    One with a `cast` also takes any other scalar. One that `gathers` names the algebra's method for that.
    """

    words: str
    suits: int
    keeps: int
    gives: int
    cast: Callable[[Scalar], Scalar] | None = None
    gathers: Callable[[Algebra, Value], Value] | None = None


def _kept(words: str, flags: int) -> _Member:
    return _Member(words, flags, flags, flags)


_MEMBERS = {
    "bool": _Member("a boolean", NUMBER, BOOLEAN, BOOLEAN, to_boolean),
    "int": _Member("an int", NUMBER, INT, INT, to_int),
    "float": _Member("a double", NUMBER, DOUBLE, DOUBLE, to_double),
    "str": _Member("a string", STRING, STRING, STRING, scalar_text),
    "Whole": _Member("an int", NUMBER, INT, INT | DOUBLE, _int_if_whole),
    "Scalar": _Member("a scalar", PLAIN | PENDING, PLAIN, PLAIN),
    "Block": _Member("a matrix", MATRIX, 0, MATRIX, gathers=Algebra.local),
    "Dense": _Member("a matrix", MATRIX, 0, MATRIX, gathers=Algebra.dense),
    "Matrix": _kept("a matrix", MATRIX),
    "Number": _kept("a number", NUMBER),
    "LazyScalar": _kept("a double", PENDING),
    "Frame": _kept("a frame", FRAME),
    "ValueList": _kept("a list", LIST),
    "Value": _kept("a value", VALUE),
    "Missing": _kept("", MISSING),
}


class Type:
    """A union such as `Dense | float`, spelled as a builtin's annotations spell it."""

    def __init__(self, annotation: str) -> None:
        members = [_MEMBERS[name] for name in annotation.replace(" ", "").split("|") if name != "None"]
        self.words = " or ".join(dict.fromkeys(member.words for member in members if member.words))
        self.suits = reduce(or_, (member.suits for member in members))
        self.keeps = reduce(or_, (member.keeps for member in members))
        self.kind = Kind(reduce(or_, (member.gives for member in members)))
        self._gather = next((member.gathers for member in members if member.gathers), None)
        self._cast = next((member.cast for member in members if member.cast), None)

    def convert(self, algebra: Algebra, value: Value, subject: str, unwraps: bool = False) -> Value:
        """The value as this type. With `unwraps`, a 1 x 1 matrix may stand for a number."""
        flag = flag_of(value)
        if flag & self.keeps:
            return value
        if flag == MATRIX and self._gather:
            return self._gather(algebra, value)
        if flag == MATRIX and unwraps and value.shape == (1, 1) and self.suits & DOUBLE:
            return self.convert(algebra, algebra.cell(value), subject)
        if flag == PENDING:
            return self.convert(algebra, algebra.scalar(value), subject)
        if flag & PLAIN and self._cast:
            try:
                return self._cast(value)
            except PartitaError:
                pass  # the message below names the subject
        raise PartitaError(f"{subject} must be {self.words}, not {describe(value)}")

    def convertible(self, unwraps: bool) -> int:
        """The flags of the values that `convert` may take."""
        scalars = PLAIN | PENDING if self._cast else PENDING * bool(self.keeps & DOUBLE)
        return self.suits | self.keeps | scalars | MATRIX * bool(unwraps and self.suits & DOUBLE)

    def converter(self, algebra: Algebra, subject: str, unwraps: bool = False) -> Callable[[Value], Value]:
        kept = frozenset(python_type for python_type, flag in FLAG_BY_TYPE.items() if flag & self.keeps)
        return lambda value: value if type(value) in kept else self.convert(algebra, value, subject, unwraps)


type_named = cache(Type)
