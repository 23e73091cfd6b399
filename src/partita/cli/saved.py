"""A saved model, which `train` or Python wrote, and the columns of a new table that it needs."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from typing import Any

from partita import ml
from partita.blocks.errors import PartitaError
from partita.blocks.frames import default_names
from partita.cli.tables import Table, is_model_file
from partita.cli.usage import UsageError
from partita.dataset.rows import Dataset
from partita.dataset.rows.records import names_text, places_of
from partita.ml.preparation.written import NUMBER_FORMS


def cleaner_of(model: Any) -> ml.TableCleaner | None:
    first = model[0] if isinstance(model, ml.Pipeline) else model
    return first if isinstance(first, ml.TableCleaner) else None


def load_predictor(path: str, data: Collection[str]) -> Any:
    if os.path.isfile(path) and not is_model_file(path) and any(map(is_model_file, data)):
        raise UsageError("name the model first, and then the data")
    model = ml.load(path)
    if not hasattr(model, "predict"):
        raise PartitaError(f"{path} holds a {type(model).__name__}, which makes no predictions")
    return model


def typed_columns(model: Any, table: Table) -> set[str]:
    """Those whose type the reader should find. A category stays text even if it looks like a number here."""
    if (cleaner := cleaner_of(model)) is None:
        return set(getattr(model, "feature_names_in_", table.untyped_columns))
    names = _shifted_names(model, table.untyped_columns) or table.untyped_columns
    typed = {use.name for use in cleaner.columns_ if use.form in NUMBER_FORMS}
    return {own for own, name in zip(table.untyped_columns, names, strict=True) if name in typed}


def _shifted_names(model: Any, columns: Sequence[str]) -> list[str] | None:
    """In files with no header, the columns after the label move up when it is left out."""
    names = list(model.feature_names_in_)
    made = default_names(len(names) + 1)
    return names if set(names) <= set(made) and list(columns) == made[:-1] else None


def features_for(model: Any, data: Dataset, others: Collection[str], source: str) -> Dataset:
    """The model's columns. If it knows no names, they are all but the `others`."""
    names, columns = getattr(model, "feature_names_in_", None), data.columns
    if names is None:
        return data.select([name for name in columns if name not in others])
    if shifted := _shifted_names(model, columns):
        return data.map(lambda part: part, shifted)
    cleaner = cleaner_of(model)
    needed = [use.name for use in cleaner.columns_ if use.outputs] if cleaner else list(names)
    if missing := [name for name in needed if name not in columns]:
        try:
            places_of(columns, missing)
        except PartitaError as error:
            more = f" (it also lacks {names_text(missing[1:])})" if missing[1:] else ""
            raise PartitaError(f"{source} does not suit the model: {error}{more}") from None
    return data.select(needed)
