"""`partita predict`."""

from __future__ import annotations

import gzip
import io
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from partita.cli.saved import features_for, load_predictor, typed_columns
from partita.cli.tables import check_output, is_model_file, named_columns, opened
from partita.cli.usage import STANDARD_INPUT, UsageError
from partita.dataset.rows import Part
from partita.io.csv.writer import write_table
from partita.io.failures import failing_as
from partita.io.locations import Location
from partita.io.options import Options
from partita.io.outputs import Entries, Output, find_output


def run(given: Namespace) -> None:
    output = None if given.output in (None, STANDARD_INPUT, "/dev/stdout") else _output(given.output)
    model = load_predictor(given.model, given.data)
    if given.probabilities and not hasattr(model, "predict_proba"):
        raise UsageError(f"{given.model} gives no probabilities")
    with opened(given) as table:
        if output:
            check_output(given.output, [given.model, *table.files])
        everything, typed = set(table.untyped_columns), typed_columns(model, table)
        data = copied = table.read(everything - typed)
        kept = list(data.columns) if given.keep_all else named_columns(given.keep, data.columns)
        features = features_for(model, data, () if given.keep_all else kept, table.name)
        if everything and output and output.format.name == "parquet" and set(kept) - typed:
            copied = table.read(everything.difference(kept), insists=True)
        elif everything and not (output and output.format.name == "parquet") and typed.intersection(kept):
            copied = table.read(everything)  # so that 1.50 is copied as it was written
        results = [model.predict(features), *([model.predict_proba(features)] if given.probabilities else [])]
        # Every row is predicted before the first is written, so a fault in the data leaves no half result.
        tables, schema = copied.combine(partial(_joined, kept), *results)._tables()
        if output is None:
            sys.stdout.flush()
            _write_csv(tables.fetch(), sys.stdout.buffer, Options("standard output"))
        elif output.is_device:
            _fill(output, tables.fetch(), schema, output.location)
        else:
            output.replace(partial(_fill, output, tables.fetch(), schema))


def _output(path: str) -> Output:
    output = find_output(path, "csv", {})
    if output.format.name not in ("csv", "parquet") or is_model_file(path):
        raise UsageError(f"-o writes CSV or Parquet, which {path} is not")
    return output


def _joined(kept: list[str], part: Part, *results: Part) -> Any:
    tables = [result.table for result in results]
    names = [name for table in tables for name in table.column_names]
    names[0] = "prediction" if tables[0].num_columns == 1 else names[0]
    columns = [*part.table.select(kept).columns, *(column for table in tables for column in table.columns)]
    return pa.table(columns, names=[f"input_{name}" if name in names else name for name in kept] + names)


def _write_csv(tables: Iterable[Any], stream: Any, options: Options) -> None:
    for number, table in enumerate(tables):
        text = io.BytesIO()  # so that a column that CSV cannot hold leaves no header either
        write_table(table, text, replace(options, header=not number))
        stream.write(text.getvalue())


def _fill(output: Output, tables: Iterable[Any], schema: Any, location: Location) -> Entries:
    with (
        failing_as(f"cannot write {output.options.name}"),
        open(output.options.name, "wb") if output.is_device else location.create() as file,
        gzip.GzipFile("", "wb", fileobj=file, mtime=0) if output.is_gzipped else nullcontext(file) as stream,
    ):
        if output.format.name == "csv":
            _write_csv(tables, stream, output.options)
        else:
            from pyarrow.parquet import ParquetWriter

            with ParquetWriter(stream, schema) as writer:
                for table in tables:
                    writer.write_table(table)
    return {}
