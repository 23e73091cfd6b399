"""What a model makes of a table, in a few lines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from partita.cli.layout import shown
from partita.ml.preparation.uses import ColumnUse

_LISTED = 12
_PLURALS = {"number": "numbers", "category": "categories", "date": "dates", "text": "free text"}


def listed_text(names: Sequence[object]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(shown(name, 70) for name in names[:_LISTED]) + more


def classes_text(classifier: Any) -> str:
    return listed_text(classifier.classes_.tolist())


def use_lines(uses: Sequence[ColumnUse]) -> Iterator[str]:
    for kind, plural in _PLURALS.items():
        if names := [use.name + _note(use) for use in uses if use.kind == kind]:
            yield f"{plural}: {listed_text(names)}"
    if unused := [f"{use.name} ({use.reason})" for use in uses if use.kind == "unused"]:
        yield f"not used: {listed_text(unused)}"
    for use in uses:
        if use.markers:
            yield f"taken for gaps in {shown(use.name)}: {listed_text(use.markers)}"


def _note(use: ColumnUse) -> str:
    if use.kind == "category":
        return f" ({len(use.categories):,} kept)" if len(use.categories) > _LISTED else ""
    return f" ({use.form})" if use.kind == "date" else ""
