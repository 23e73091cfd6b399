"""Java's values and operators.

An int is a Python int, a double a float, an array a list and null None; `Long` and `Char` mark the rest.
"""

from __future__ import annotations

import math
import operator
from typing import Any

from partita.blocks.errors import PartitaError
from partita.blocks.spelling import double_text


class Long(int):
    __slots__ = ()


class Char(int):
    __slots__ = ()


NUMBERS = (int, Long, Char, float)
LONGEST_STRING = 100_000_000
_TYPE_NAMES = {str: "String", bool: "boolean", float: "double", list: "String[]", type(None): "null"}
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_RINGS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITS = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def type_name(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), type(value).__name__.lower())


def text_of(value: Any) -> str:
    match value:
        case None | bool():
            return {None: "null", True: "true", False: "false"}[value]
        case Char():
            return chr(value)
        case float():
            return double_text(value)
        case list():
            raise PartitaError("the lambda uses an array as a string; take one item of it, or String.join")
    return str(value)


def wrapped(whole: int, bits: int = 32) -> int:
    value = (whole + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
    return Long(value) if bits == 64 else value


def string_hash(text: str) -> int:
    total = 0
    for unit in memoryview(text.encode("utf-16", "surrogatepass")).cast("H")[1:]:  # after the byte order mark
        total = (total * 31 + unit) & 0xFFFFFFFF
    return wrapped(total)


def check_length(length: int) -> None:
    if length > LONGEST_STRING:
        raise PartitaError(f"the lambda makes a string of more than {LONGEST_STRING:,} characters")


def truth(value: Any) -> bool:
    if type(value) is not bool:
        raise PartitaError(f"the lambda needs a boolean where it has a {type_name(value)}")
    return value


def converted(kind: str, value: Any) -> Any:
    """A cast such as `(int) value`."""
    if type(value) not in NUMBERS:
        raise PartitaError(f"the lambda cannot cast a {type_name(value)} to {kind}")
    if kind == "double":
        return float(value)
    bits = 64 if kind == "long" else 32
    if type(value) is float:
        value = 0 if math.isnan(value) else int(max(-(2 ** (bits - 1)), min(2 ** (bits - 1) - 1, value)))
    return Char(value % 2**16) if kind == "char" else wrapped(value, bits)


def promoted(*values: Any) -> list[Any]:
    """Numbers in the one type that Java computes them in."""
    types = set(map(type, values))
    return [converted("double" if float in types else "long" if Long in types else "int", v) for v in values]


def unary(symbol: str, value: Any) -> Any:
    return not truth(value) if symbol == "!" else binary("*", -1 if symbol == "-" else 1, value)


def binary(symbol: str, left: Any, right: Any) -> Any:
    """Strings are equal if their text is, where Java would ask whether they are one object."""
    types = type(left), type(right)
    if symbol == "+" and str in types:
        joined = text_of(left) + text_of(right)
        check_length(len(joined))
        return joined
    are_numbers = types[0] in NUMBERS and types[1] in NUMBERS
    if symbol in ("==", "!=") and (are_numbers or types[0] is types[1] or None in (left, right)):
        return (left == right) == (symbol == "==")
    if symbol in _BITS and types == (bool, bool):
        return _BITS[symbol](left, right)
    if not are_numbers or (symbol in _BITS and float in types):
        raise PartitaError(f"the lambda cannot apply {symbol} to {type_name(left)} and {type_name(right)}")
    if symbol in _ORDERINGS:
        return _ORDERINGS[symbol](left, right)
    if float in types:
        return _on_doubles(symbol, float(left), float(right))
    return wrapped(_on_wholes(symbol, left, right), 64 if Long in types else 32)


def _on_doubles(symbol: str, left: float, right: float) -> float:
    if symbol == "/":
        return left / right if right else left * math.copysign(math.inf, right)
    if symbol == "%":
        return math.fmod(left, right) if right and not math.isinf(left) else math.nan
    return _RINGS[symbol](left, right)


def _on_wholes(symbol: str, left: int, right: int) -> int:
    if symbol not in ("/", "%"):
        return (_RINGS | _BITS)[symbol](left, right)
    if not right:
        raise PartitaError("the lambda divides a whole number by zero")
    quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    return quotient if symbol == "/" else left - quotient * right
