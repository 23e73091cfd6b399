"""`escape_formulas`: an apostrophe before text that a spreadsheet would run, and taking it off again.

Text that already has apostrophes before such a sign gets one more, so every string comes back as it was.
"""

from __future__ import annotations

import pyarrow.compute as pc

from partita.io.arrow import Array, strings

_FORMULA = r"('*[-=+@\t\r])"


def escaped(fields: Array) -> Array:
    return pc.replace_substring_regex(fields, f"^{_FORMULA}", r"'\1", max_replacements=1)


def unescaped(fields: Array) -> Array:
    return pc.replace_substring_regex(fields, f"^'{_FORMULA}", r"\1", max_replacements=1)


def unescaped_name(name: str) -> str:
    return unescaped(strings([name]))[0].as_py() if name.startswith("'") else name
