"""A transform's spec, read into what is to be done to each column."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from partita.blocks.errors import PartitaError
from partita.blocks.frames import default_names
from partita.tables.coders import Bins, Coder, Hash, Recode, Unchanged
from partita.tables.columns import cell_text, quoted
from partita.tables.loose_json import check_keys, flag, one_of, parse_object, whole_number

_KEYS = ("ids", "recode", "dummycode", "bin", "hash", "K", "impute", "omit")
_MOST_BINS = 1_000_000
_MOST_BUCKETS = 2**31 - 1


@dataclass
class Steps:
    """In order: rows with a missing cell are omitted or the cell imputed, then coding, then dummy coding."""

    coder: Coder
    omit: bool = False
    impute: str | None = None
    constant: str | None = None
    dummycode: bool = False


def read_spec(text: str, names: Sequence[str]) -> list[Steps]:
    spec = parse_object(text)
    check_keys(spec, _KEYS, "the spec")
    steps = [Steps(Unchanged()) for _ in names]
    columns = _Columns(spec, names)

    def code(index: int, coder: Coder) -> None:
        present = steps[index].coder
        if type(present) not in (Unchanged, type(coder)):
            raise PartitaError(f"the spec lists column {index + 1} under both {present.key} and {coder.key}")
        steps[index].coder = coder

    for index, _ in columns.under("recode"):
        code(index, Recode())
    for index, _ in columns.under("hash"):
        code(index, Hash(whole_number(spec.get("K"), "K", _MOST_BUCKETS)))
    for index, options in columns.under("bin", "method", "numbins"):
        methods = ("equi-width", "equi-height", "equi-height-approx")
        method = one_of(options.get("method", "equi-width"), "the method of a bin", methods)
        code(index, Bins(whole_number(options.get("numbins"), "numbins", _MOST_BINS), method == "equi-width"))
    for index, _ in columns.under("dummycode"):
        steps[index].dummycode = True
        if isinstance(steps[index].coder, Unchanged):
            code(index, Recode())
    for index, _ in columns.under("omit"):
        steps[index].omit = True
    for index, options in columns.under("impute", "method", "value"):
        methods = ("global_mean", "global_mode", "constant")
        steps[index].impute = one_of(options.get("method"), "the method of an impute", methods)
        steps[index].constant = cell_text(options.get("value"))
        if steps[index].impute == "constant" and not steps[index].constant:
            raise PartitaError(f"the spec imputes a constant in column {index + 1}, but gives no value")
    return steps


class _Columns:
    """Finds the columns that a spec lists, by number or by name."""

    def __init__(self, spec: dict[str, Any], names: Sequence[str]) -> None:
        self._spec = spec
        self._by_number = flag(spec.get("ids", False), "ids")
        self._names = names
        self._places = {name: index for index, name in enumerate(default_names(len(names)))}
        self._places |= {name: index for index, name in reversed(list(enumerate(names)))}

    def under(self, key: str, *options: str) -> Iterator[tuple[int, dict[str, Any]]]:
        entries = self._spec.get(key, [])
        if not isinstance(entries, list):
            raise PartitaError(f"in the spec, {key} must be a list")
        for entry in entries:
            if not isinstance(entry, dict):
                yield self._place(entry, self._by_number, key), {}
                continue
            check_keys(entry, ("id", "name", *options), f"an entry of the spec's {key}")
            by_number = "name" not in entry or ("id" in entry and self._by_number)
            yield self._place(entry.get("id" if by_number else "name"), by_number, key), entry

    def _place(self, column: Any, by_number: bool, key: str) -> int:
        if by_number:
            return whole_number(column, f"a column under {key}", len(self._names)) - 1
        if str(column) not in self._places:
            listed = ", ".join(self._names[:10]) + ", ..." * (len(self._names) > 10)
            hint = "add ids: true to give numbers" if type(column) is int else f"the columns are {listed}"
            raise PartitaError(f"the spec's {key} names no column with {quoted(column)}; {hint}")
        return self._places[str(column)]
