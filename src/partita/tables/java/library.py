"""All that a lambda can call: methods of String, and a few static functions."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from partita.blocks.errors import PartitaError
from partita.tables.columns import quoted
from partita.tables.java import patterns, words
from partita.tables.java.values import (
    NUMBERS,
    Char,
    Long,
    check_length,
    converted,
    promoted,
    string_hash,
    text_of,
    type_name,
    unary,
    wrapped,
)

# A function's forms, each under a letter for every argument; a method's first is its string.
Forms: TypeAlias = dict[str, Callable[..., Any]]

_LETTERS: dict[str, tuple[type, ...]] = {
    "s": (str,),
    "c": (Char,),
    "i": (int, Char),
    "n": NUMBERS,
    "a": (list,),
    "v": (*NUMBERS, str, bool, list, type(None)),
}
_CONTROLS_AND_SPACE = "".join(map(chr, range(33)))
_DOUBLE = re.compile(r"[-+]?(NaN|Infinity|(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?)", re.ASCII)


def call(name: str, forms: Forms, values: Sequence[Any]) -> Any:
    for letters, function in forms.items():
        if len(letters) == len(values) and all(
            type(value) in _LETTERS[letter] for value, letter in zip(values, letters, strict=True)
        ):
            return function(*values)
    raise PartitaError(f"the lambda cannot call {name} with {', '.join(map(type_name, values))}")


def _substring(text: str, start: int, stop: int | None = None) -> str:
    end = len(text) if stop is None else stop
    if not 0 <= start <= end <= len(text):
        raise PartitaError(f"the lambda asks for characters {start} to {end} of {quoted(text)}")
    return text[start:end]


def _compare(left: str, right: str) -> int:
    differences = (ord(a) - ord(b) for a, b in zip(left, right, strict=False) if a != b)
    return next(differences, len(left) - len(right))


def _repeat(text: str, count: int) -> str:
    if count < 0:
        raise PartitaError(f"the lambda repeats a string {count} times")
    check_length(len(text) * count)
    return text * count


def _join(separator: str, items: list[Any]) -> str:
    texts = list(map(text_of, items))
    check_length(sum(map(len, texts)) + len(separator) * (len(texts) - 1))
    return separator.join(texts)


def _replace(text: str, old: str, new: str) -> str:
    check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _parse_whole(text: str, bits: int) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,40}", text) or wrapped(int(text), bits) != int(text):
        raise PartitaError(f"the lambda cannot read {quoted(text)} as {'an int' if bits == 32 else 'a long'}")
    return wrapped(int(text), bits)


def _parse_double(text: str) -> float:
    if not _DOUBLE.fullmatch(text.strip()):
        raise PartitaError(f"the lambda cannot read {quoted(text)} as a double")
    return float(text)


def _extreme(choose: Callable[..., Any]) -> Forms:
    return {"nn": lambda a, b: math.nan if a != a or b != b else choose(promoted(a, b))}


def _rounded(direction: Callable[[float], int]) -> Forms:
    return {"n": lambda x: math.copysign(direction(x), x) if math.isfinite(x) else x}


def _searching(find: Callable[[str, str, int], int], default: Callable[[str], int]) -> Forms:
    def search(text: str, part: str | int, start: int | None = None) -> int:
        wanted = part if isinstance(part, str) else chr(part % 0x110000)
        return find(text, wanted, default(text) if start is None else start)

    return dict.fromkeys(("ss", "si", "ssi", "sii"), search)


METHODS: dict[str, Forms] = {
    "length": {"s": len},
    "isEmpty": {"s": lambda text: not text},
    "isBlank": {"s": lambda text: not text.strip()},
    "toString": {"v": text_of},
    "hashCode": {"s": string_hash},
    "toLowerCase": {"s": str.lower},
    "toUpperCase": {"s": str.upper},
    "trim": {"s": lambda text: text.strip(_CONTROLS_AND_SPACE)},
    "strip": {"s": str.strip},
    "stripLeading": {"s": str.lstrip},
    "stripTrailing": {"s": str.rstrip},
    "charAt": {"si": lambda text, place: Char(ord(_substring(text, place, place + 1)))},
    "codePointAt": {"si": lambda text, place: ord(_substring(text, place, place + 1))},
    "substring": {"si": _substring, "sii": _substring},
    "concat": {"ss": lambda text, more: _join("", [text, more])},
    "repeat": {"si": _repeat},
    "equals": {"sv": lambda text, other: text == other},
    "contentEquals": {"ss": lambda text, other: text == other},
    "equalsIgnoreCase": {"ss": lambda text, other: text.lower() == other.lower()},
    "compareTo": {"ss": _compare},
    "compareToIgnoreCase": {"ss": lambda text, other: _compare(text.lower(), other.lower())},
    "contains": {"ss": lambda text, part: part in text},
    "startsWith": {"ss": str.startswith, "ssi": lambda text, part, at: at >= 0 and text.startswith(part, at)},
    "endsWith": {"ss": str.endswith},
    "indexOf": _searching(lambda text, part, at: text.find(part, min(max(at, 0), len(text))), lambda _: 0),
    "lastIndexOf": _searching(
        lambda text, part, at: text.rfind(part, 0, at + len(part)) if at >= 0 else -1, len
    ),
    "replace": {"sss": _replace, "scc": lambda text, old, new: text.replace(chr(old), chr(new))},
    "replaceAll": {"sss": lambda text, old, new: patterns.substitute(text, old, new, 0)},
    "replaceFirst": {"sss": lambda text, old, new: patterns.substitute(text, old, new, 1)},
    "matches": {"ss": lambda text, pattern: patterns.compiled(pattern).fullmatch(text) is not None},
    "split": {"ss": patterns.split, "ssi": patterns.split},
}

FUNCTIONS: dict[str, Forms] = {
    "String.valueOf": {"v": text_of},
    "String.join": {"sa": _join},
    "Integer.parseInt": {"s": lambda text: _parse_whole(text, 32)},
    "Integer.valueOf": {"s": lambda text: _parse_whole(text, 32), "i": int},
    "Integer.toString": {"i": lambda whole: str(int(whole))},
    "Long.parseLong": {"s": lambda text: _parse_whole(text, 64)},
    "Long.valueOf": {"s": lambda text: _parse_whole(text, 64), "i": Long},
    "Double.parseDouble": {"s": _parse_double},
    "Double.valueOf": {"s": _parse_double, "n": float},
    "Double.toString": {"n": lambda number: text_of(float(number))},
    "Boolean.parseBoolean": {"s": lambda text: text.lower() == "true"},
    "Character.isDigit": {"c": lambda char: chr(char).isdecimal()},
    "Character.isLetter": {"c": lambda char: chr(char).isalpha()},
    "Character.isUpperCase": {"c": lambda char: chr(char).isupper()},
    "Character.isLowerCase": {"c": lambda char: chr(char).islower()},
    "Math.abs": {"n": lambda x: abs(x) if type(x) is float else unary("-" if x < 0 else "+", x)},
    "Math.min": _extreme(min),
    "Math.max": _extreme(max),
    "Math.floor": _rounded(math.floor),
    "Math.ceil": _rounded(math.ceil),
    "Math.round": {"n": lambda x: converted("long", x // 1 + (x % 1 >= 0.5) if math.isfinite(x) else x)},
    "Math.sqrt": {"n": lambda x: math.sqrt(x) if x >= 0 else math.nan},
    # What the lambdas in SystemDS's own scripts call.
    "UtilFunctions.splitRecodeEntry": {"s": lambda entry: entry.rsplit("·", 1)},
    "UtilFunctions.getAsciiAtIdx": {"si": lambda text, at: ord(text[at - 1]) if 0 < at <= len(text) else 0},
    "UtilFunctions.jaccardSim": {"ss": words.shared_letters},
    "UtilFunctions.getWordErrorRate": {"ss": words.word_error_rate},
    "PorterStemmer.stem": {"s": words.porter_stem},
}
