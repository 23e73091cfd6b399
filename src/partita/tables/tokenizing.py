"""Cutting a column of documents into tokens."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Column, Frame
from partita.tables.columns import as_text, strings
from partita.tables.java.patterns import compiled
from partita.tables.java.values import string_hash
from partita.tables.loose_json import check_keys, flag, one_of, parse_object, whole_number

# A token, after the place in its document where it starts, from 1.
Token: TypeAlias = tuple[int, str]
Record: TypeAlias = tuple[Any, Any]

_KEYS = (
    "algo",
    "algo_params",
    "out",
    "out_params",
    "id_cols",
    "tokenize_col",
    "format_wide",
    "apply_padding",
)
_LONGEST_GRAM = 100
_MOST_FEATURES = 2**31 - 1
_MOST_PADDED_CELLS = 200_000_000
# The types of the two columns that each `out` gives, and what pads them.
_LAYOUTS: dict[str, tuple[tuple[Any, Any], Record]] = {
    "position": ((np.int64, object), (-1, "")),
    "count": ((object, np.int64), ("", -1)),
    "hash": ((np.int64, np.int64), (-1, 0)),
}


def tokenize(frame: Frame, text: str, max_tokens: int) -> Frame:
    spec = parse_object(text)
    check_keys(spec, _KEYS, "the spec")
    if max_tokens < 1:
        raise PartitaError(f"max_tokens must be at least 1, not {max_tokens}")
    if not isinstance(spec.get("id_cols"), list):
        raise PartitaError("in the spec, id_cols must be a list")
    ids = [_column(frame, number, "each of id_cols") for number in spec["id_cols"]]
    documents = _column(frame, spec.get("tokenize_col"), "tokenize_col")
    out = one_of(spec.get("out"), "out", tuple(_LAYOUTS))
    cut, summarise = (
        _cutter(spec),
        _summariser(out, _options(spec, "out_params", "sort_alpha", "num_features")),
    )
    records = [list(islice(summarise(cut(document or "")), max_tokens)) for document in documents.tolist()]
    is_wide, is_padded = (flag(spec.get(key, False), key) for key in ("format_wide", "apply_padding"))
    if (is_wide or is_padded) and max(1, frame.rows) * max_tokens > _MOST_PADDED_CELLS:
        raise PartitaError(f"padding to max_tokens would make more than {_MOST_PADDED_CELLS:,} cells")
    if is_wide:
        return Frame([*ids, *_wide(out, records, max_tokens)])
    dtypes, padding = _LAYOUTS[out]
    if is_padded:
        records = [each + [padding] * (max_tokens - len(each)) for each in records]
    counts = list(map(len, records))
    fields = [np.fromiter((r[k] for each in records for r in each), dtypes[k]) for k in (0, 1)]
    return Frame([*(np.repeat(column, counts) for column in ids), *fields])


def _column(frame: Frame, number: Any, subject: str) -> Column:
    return as_text(frame.columns[whole_number(number, subject, len(frame.columns)) - 1])


def _options(spec: dict[str, Any], key: str, *known: str) -> dict[str, Any]:
    options = spec.get(key, {})
    if not isinstance(options, dict):
        raise PartitaError(f"in the spec, {key} must be an object")
    check_keys(options, known, f"the spec's {key}")
    return options


def _cutter(spec: dict[str, Any]) -> Callable[[str], Iterator[Token]]:
    options = _options(spec, "algo_params", "regex", "min_gram", "max_gram", "ngram_type")
    gap = compiled(str(options.get("regex", r"\s+")))
    if one_of(spec.get("algo"), "algo", ("split", "ngram")) == "split":
        return lambda document: _words(document, gap)
    shortest = whole_number(options.get("min_gram", 1), "min_gram", _LONGEST_GRAM)
    sizes = range(shortest, whole_number(options.get("max_gram", 2), "max_gram", _LONGEST_GRAM) + 1)
    kind = one_of(options.get("ngram_type", "document"), "ngram_type", ("document", "token"))
    grams = _word_grams if kind == "document" else _letter_grams
    return lambda document: grams(list(_words(document, gap)), sizes)


def _words(document: str, gap: re.Pattern[str]) -> Iterator[Token]:
    start = 0
    for end, next_start in [*(found.span() for found in gap.finditer(document)), (len(document), 0)]:
        if start < end:
            yield start + 1, document[start:end]
        start = next_start


def _word_grams(words: list[Token], sizes: range) -> Iterator[Token]:
    for size in sizes:
        for first in range(len(words) - size + 1):
            joined = "', '".join(word for _, word in words[first : first + size])
            yield words[first][0], joined if size == 1 else f"\"('{joined}')\""


def _letter_grams(words: list[Token], sizes: range) -> Iterator[Token]:
    for place, word in words:
        for size in sizes:
            for first in range(len(word) - size + 1):
                yield place + first, word[first : first + size]


def _summariser(out: str, options: dict[str, Any]) -> Callable[[Iterator[Token]], Iterator[Record]]:
    in_order = sorted if flag(options.get("sort_alpha", False), "sort_alpha") else list
    features = whole_number(options.get("num_features", 2**20), "num_features", _MOST_FEATURES)

    def counts(tokens: Iterator[Token]) -> Iterator[Record]:
        return iter(in_order(Counter(token for _, token in tokens).items()))

    def hashed(tokens: Iterator[Token]) -> Iterator[Record]:
        return iter(sorted(Counter(string_hash(token) % features + 1 for _, token in tokens).items()))

    return counts if out == "count" else hashed if out == "hash" else iter


def _wide(out: str, records: list[list[Record]], max_tokens: int) -> list[Column]:
    if out != "position":
        raise PartitaError(f"format_wide is supported with out: position, not with out: {out}")
    return [strings(each[k][1] if k < len(each) else None for each in records) for k in range(max_tokens)]
