"""Wording what is wrong with a run of CSV rows: the place, the likely cause and the option to set."""

from __future__ import annotations

from partita.blocks.errors import PartitaError
from partita.io.csv.layout import Layout
from partita.io.csv.lookalikes import advice_on_number, is_lookalike, is_placeholder
from partita.io.csv.records import Record, is_number, split_records
from partita.io.options import Options
from partita.io.parts import quoted
from partita.io.spans import Chunk


class Faults:
    def __init__(self, layout: Layout, options: Options) -> None:
        self.layout = layout
        self.options = options
        self._sep = layout.sep.encode()

    def _records(self, data: bytes) -> list[Record]:
        """The records that Arrow makes rows of."""
        records = list(split_records(data, (self.layout.sep,)))
        if self.layout.width == 1:
            return records
        return [record for record in records if not record.is_blank or self._sep in record.text]

    def malformed(self, chunk: Chunk, data: bytes, otherwise: str) -> PartitaError:
        sep, width = self.layout.sep, self.layout.width
        for row, record in enumerate(self._records(data)):
            found = record.width(sep)
            last = record.masked.rsplit(self._sep, 1)[-1].lstrip()
            if last.startswith(b'"') and record.text[-len(last) :].count(b'"') % 2:
                return self.error(chunk, data, row, found - 1, "a quote is never closed", advise=False)
            if found != width:
                problem = f"the row has {found} field{'s' * (found != 1)}, not {width}"
                problem += f": {quoted(record.text.decode())}"
                if width == 1 and sep == "," and is_lookalike(record.text.decode()):
                    problem += '; if the comma is a decimal mark, set dec=","'
                elif row <= 1 and chunk.start == self.layout.starts[0]:
                    problem += "; if lines stand above the table, set skip="
                return self.error(chunk, data, row, min(found, width), problem, advise=False)
        return PartitaError(f"{chunk.part.name}: {otherwise}")

    def error(
        self, chunk: Chunk, data: bytes, row: int, column: int, problem: str, advise: bool = True
    ) -> PartitaError:
        records = self._records(data)
        record = records[min(row, len(records) - 1)]
        line = chunk.line_after(data[: record.start])
        fields = record.fields(self.layout.sep)
        is_first = chunk.start in self.layout.starts and not any(
            r.text.strip(self._sep) for r in records[:row]
        )
        advice = self._advice(fields, column, line, is_first) if advise and column < len(fields) else ""
        return PartitaError(f"{chunk.part.name}, row {line}, {self.layout.column(column)}: {problem}{advice}")

    def _advice(self, fields: list[str], column: int, line: int, is_first: bool) -> str:
        """The likely cause of a field that is not a number, and the option for it."""
        field = fields[column]
        if not field or field in self.options.naStrings:
            return ""
        is_table = self.options.finds_header and not self.options.schema
        as_text = "list the column in text_columns" if is_table else "read a frame of strings"
        if self.options.decorated and is_lookalike(field) and not self.layout.marks.is_evident:
            return '; nothing shows the decimal mark, so set dec="." or dec=","'
        if advice := advice_on_number(field, self.layout.marks):
            return f"; {advice}" + f"; to keep text, {as_text}" * is_table
        if fields == self.layout.names:
            return "; this row repeats the header, so remove it"
        for sep in " |;\t":
            if sep in field and all(map(is_number, filter(None, field.split(sep)))):
                return f"; if {sep!r} separates the fields, set sep="
        if is_first and self.layout.names is None and not is_table:
            if len(fields) > 1 and not column and not any(fields[1:]):
                return "; if it is a title, set skip= to the number of lines above the table"
            if not any(map(is_number, fields)):
                return "; if this row names the columns, set header=TRUE"
            return '; if it means "missing", list it in naStrings; if the row is a header, set header=TRUE'
        if is_first and self.layout.names is None and not any(map(is_number, fields)):
            return "; if this row names the columns, set header=TRUE; if not, list it in naStrings"
        if is_first and not is_placeholder(field) and not any(map(is_number, fields)):
            return f"; if the data starts below this row, set skip={line - 1}, which makes it the header"
        return f'; if it means "missing", list it in naStrings; to keep text, {as_text}'
