"""Cutting a partition's documents into terms, exactly as scikit-learn's analyzers do."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count
from os import PathLike
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from sklearn.feature_extraction.text import CountVectorizer

from partita.dataset.rows import Part
from partita.dataset.rows.columns import DataError, TableColumns, decoded
from partita.ml.checks import place_text
from partita.ml.preparation.tables import is_text

TEXT = pa.large_string()
WORDS = r"(?u)\b\w\w+\b"
_OPTIONS = (
    *("input", "encoding", "decode_error", "strip_accents", "lowercase", "preprocessor", "tokenizer"),
    *("stop_words", "token_pattern", "ngram_range", "analyzer"),
)
_SHORTEST_WORD = {WORDS: 2, r"\b\w\w+\b": 2, r"(?u)\b\w+\b": 1, r"\b\w+\b": 1, r"\w+": 1}
_WIDE_SEPARATOR = re.compile(r"[^\x00-\x7f\w]")
_SPACED = np.array([n if n > 127 or re.match(r"\w", chr(n)) else ord(" ") for n in range(256)], np.uint8)
_FEW_DOCUMENTS = 4  # for which Arrow's calls would cost more than they save


class Tokens(NamedTuple):
    """Token `i` is `terms[codes[i]]`, in document `rows[i]`. Single words are in the order of the text."""

    terms: Any
    codes: Any
    rows: Any


class Reader:
    """The `Tokens` of a part, by those of an estimator's parameters that say what a term is."""

    def __init__(self, estimator: Any, takes_lists: bool = False) -> None:
        self.options = {name: getattr(estimator, name) for name in _OPTIONS if hasattr(estimator, name)}
        self.estimator = type(estimator).__name__
        self.takes_lists = takes_lists

    def __call__(self, part: Part) -> Tokens:
        features = part._records.features
        if features.shape[1] != 1:
            raise DataError(
                f"{self.estimator} takes one column of documents, not {features.shape[1]:,}; "
                "select one, or use a ColumnTransformer"
            )
        rules = CountVectorizer(**self.options)
        if len(part) > _FEW_DOCUMENTS and _cuts_plain_words(rules) and (text := _text_of(part)) is not None:
            return _plain_words(rules, text)
        analyze = rules.build_analyzer()
        is_open = rules.preprocessor or callable(rules.analyzer) or (rules.tokenizer and not rules.lowercase)

        def terms_of(row: int, document: Any) -> Any:
            if self.takes_lists and isinstance(document, list | tuple | np.ndarray):
                return document
            is_gap = document is None or (isinstance(document, float) and document != document)
            if is_gap or not (is_open or isinstance(document, str | bytes | PathLike)):
                self._refuse(part, row, None if is_gap else document)
            try:
                return analyze(document)
            except UnicodeDecodeError as error:
                error.add_note(f"The document is {place_text(part, features, row, 0)}.")
                raise

        return _numbered(map(terms_of, count(), features.values().reshape(-1)) if len(part) else ())

    def counted(self, part: Part) -> tuple[Any, Any]:
        """The part's own terms, and their counts in each document. By columns, repeats need no sorting."""
        terms, codes, rows = self(part)
        return terms, coo_array(
            (np.ones(len(codes), np.int64), (rows, codes)), (len(part), len(terms))
        ).tocsc()

    def _refuse(self, part: Part, row: int, document: Any) -> NoReturn:
        place = place_text(part, part._records.features, row, 0)
        if document is None:
            raise DataError(f'a document is missing {place}; fill gaps with "", which is an empty one')
        raise DataError(f"{self.estimator} needs text, but found {type(document).__name__} {place}")


def _numbered(documents: Iterable[Iterable[Any]]) -> Tokens:
    numbers: dict[Any, int] = defaultdict(count().__next__)
    codes: list[int] = []
    ends = [0]
    for terms in documents:
        codes.extend(map(numbers.__getitem__, terms))
        ends.append(len(codes))
    return Tokens(as_terms(numbers), np.array(codes, np.int32), _rows(np.diff(ends)))


def as_terms(terms: Iterable[Any]) -> Any:
    """An Arrow array, which is quick to send and is searched without the GIL."""
    terms = list(terms)
    if not all(issubclass(kind, str) for kind in set(map(type, terms))):
        odd = next(term for term in terms if not isinstance(term, str))
        raise DataError(f"a term must be a string, not {odd!r:.60}")
    return pa.array(terms, TEXT)


def _rows(lengths: Any) -> Any:
    return np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)


def _cuts_plain_words(rules: Any) -> bool:
    """Whether a word is a run of letters, digits and underscores, and no function of the user's runs."""
    return (
        (rules.input, rules.analyzer) == ("content", "word")
        and not any(map(callable, (rules.preprocessor, rules.tokenizer, rules.strip_accents)))
        and rules.token_pattern in _SHORTEST_WORD
    )


def _text_of(part: Part) -> Any:
    """The column as Arrow's strings, or None if it holds anything else."""
    features = part._records.features
    if isinstance(features, TableColumns):
        column = decoded(features.data.column(0))
        return column.cast(TEXT).combine_chunks() if is_text(column.type) and not column.null_count else None
    if features.data.dtype.kind not in "OUT":
        return None
    documents = features.data[:, 0].tolist()
    try:
        return as_terms(documents)
    except (DataError, UnicodeError):
        return None


def _plain_words(rules: Any, text: Any) -> Tokens:
    """What the regular expression would find, several times as fast and mostly without the GIL."""
    pieces = pc.ascii_split_whitespace(_spaced(text, rules.lowercase, rules.build_preprocessor()))
    words = pieces.values.dictionary_encode()
    kept = pc.greater_equal(pc.utf8_length(words.dictionary), _SHORTEST_WORD[rules.token_pattern])
    if stop_words := rules.get_stop_words():
        kept = pc.and_not(kept, pc.is_in(words.dictionary, as_terms(stop_words)))
    is_kept, codes = kept.to_numpy(zero_copy_only=False), words.indices.to_numpy()
    chosen = is_kept.take(codes)
    tokens = Tokens(
        words.dictionary.filter(kept),
        (np.cumsum(is_kept, dtype=np.int32) - 1).take(codes[chosen]),
        _rows(np.diff(pieces.offsets.to_numpy()))[chosen],
    )
    return tokens if tuple(rules.ngram_range) == (1, 1) else _ngrams(tokens, *rules.ngram_range)


def _spaced(text: Any, lowercase: bool, prepare: Callable[[str], str]) -> Any:
    """With spaces between the words. Python has the say on all beyond ASCII, since Arrow's rules differ."""
    is_wide = pc.invert(pc.string_is_ascii(text))
    wide = [_WIDE_SEPARATOR.sub(" ", prepare(document)) for document in text.filter(is_wide).to_pylist()]
    text = pc.ascii_lower(text) if lowercase else text
    if wide:
        text = pc.replace_with_mask(text, is_wide, pa.array(wide, TEXT))
    _, offsets, letters = text.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    spaced = _SPACED[np.frombuffer(letters, np.uint8)[bounds[0] : bounds[-1]]]
    return pa.LargeStringArray.from_buffers(len(text), pa.py_buffer(bounds - bounds[0]), pa.py_buffer(spaced))


def _ngrams(words: Tokens, shortest: int, longest: int) -> Tokens:
    """An n-gram is a shorter one and a word, so only the distinct ones are ever spelled out."""
    grams, starts, found = words, np.arange(len(words.codes)), [words] * (shortest == 1)
    width, rows = max(1, len(words.terms)), np.append(words.rows, -1)
    for extra in range(1, longest):
        goes_on = rows[starts + extra] == grams.rows
        starts = starts[goes_on]
        pairs = grams.codes[goes_on].astype(np.int64) * width + words.codes[starts + extra]
        distinct = pa.array(pairs).dictionary_encode()
        heads, tails = np.divmod(distinct.dictionary.to_numpy(), width)
        spelled = grams.terms.take(heads), words.terms.take(tails), pa.scalar(" ", TEXT)
        grams = Tokens(pc.binary_join_element_wise(*spelled), distinct.indices.to_numpy(), rows[starts])
        found += [grams] * (extra + 1 >= shortest or not len(starts))
        if not len(starts):  # no document is this long
            break
    firsts = np.cumsum([0, *(len(own.terms) for own in found)], dtype=np.int32)
    return Tokens(
        pa.concat_arrays([own.terms for own in found]),
        np.concatenate([own.codes + first for own, first in zip(found, firsts, strict=False)]),
        np.concatenate([own.rows for own in found]),
    )
