"""Write docs/builtins.md from the declarations of the builtins.

usage: python tools/builtins_reference.py
"""

import inspect
import json
from importlib import import_module
from pathlib import Path

from partita.blocks.spelling import scalar_text
from partita.language.builtins import BUILTINS, EXCLUDED, FAMILIES
from partita.language.builtins.registry import Builtin
from partita.language.kinds import BOOLEAN, DOUBLE, FRAME, INT, LIST, MATRIX, PENDING, STRING, UNKNOWN, Kind
from partita.language.signatures import Parameter
from partita.language.values import Value, ValueList

PAGE = Path(__file__).parent.parent / "docs" / "builtins.md"
HEAD = """# Builtins

Generated from the declarations by `python tools/builtins_reference.py`. See also the
[language](language.md).

A name may have several forms: a call takes the first that suits its arguments. Arguments go by place or by
name, and one in `[brackets]` may be left out. Scalars are converted to the type shown, and a 1 x 1 matrix may
stand for a number.
"""

# Wider types first, so that each flag is named once.
_TYPES = (
    (BOOLEAN | INT | DOUBLE | STRING | MATRIX | FRAME | LIST, "any"),
    (MATRIX, "matrix"),
    (FRAME, "frame"),
    (LIST, "list"),
    (BOOLEAN | INT | DOUBLE | STRING, "scalar"),
    (BOOLEAN | INT | DOUBLE, "number"),
    (INT | DOUBLE, "number"),
    (DOUBLE, "double"),
    (INT, "int"),
    (BOOLEAN, "boolean"),
    (STRING, "string"),
)


def type_text(kind: Kind) -> str:
    left, words = kind.flags | (DOUBLE if kind.flags & PENDING else 0), []
    for flags, word in _TYPES:
        if left & flags == flags:
            left &= ~flags
            words.append(word)
    return " or ".join(words)


def literal_text(value: Value) -> str:
    if isinstance(value, ValueList):
        return f"[{', '.join(map(literal_text, value.items))}]"
    return json.dumps(value) if isinstance(value, str) else scalar_text(value)


def parameter_text(parameter: Parameter) -> str:
    text, default = f"{parameter.name}: {type_text(parameter.type.kind)}", parameter.default
    if parameter.required:
        return text
    return f"[{text}]" if default is None else f"{text} = {literal_text(default)}"


def form_text(builtin: Builtin) -> str:
    parameters, rest, named_rest, _ = builtin.signature
    texts = [parameter_text(parameter) for parameter in parameters]
    texts += [f"{type_text(rest.type.kind)}, ..."] if rest else []
    texts += [f"name = {type_text(named_rest.type.kind)}, ..."] if named_rest else []
    return f"({', '.join(texts)})"


def results_text(builtin: Builtin) -> str:
    parameters, rest, _, _ = builtin.signature
    kinds = [parameter.type.kind for parameter in [*parameters, *([rest] if rest else [])]]
    return "; ".join(map(type_text, builtin.results(kinds or [UNKNOWN]))) or "nothing"


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split("\n")).replace("|", "\\|") for cell in cells) + " |"


def family_text(family: str) -> str:
    forms: dict[tuple[str, str, str], list[str]] = {}
    for name in sorted(BUILTINS, key=lambda name: (name.lower(), name)):
        for builtin in BUILTINS[name]:
            if builtin.family == family:
                key = form_text(builtin), results_text(builtin), inspect.cleandoc(builtin.summary)
                forms.setdefault(key, []).append(f"`{name}`")
    about = (import_module(f"partita.language.builtins.{family}").__doc__ or "").partition("\n")[0]
    rows = [row(", ".join(names), f"`{form}`", *more) for (form, *more), names in forms.items()]
    head = [
        f"## {family.capitalize()}",
        "",
        about,
        "",
        row("Name", "Arguments", "Gives", "Meaning"),
        "|---" * 4 + "|",
    ]
    return "\n".join([*head, *rows, ""])


def page_text() -> str:
    refused = [row(f"`{name}`", reason) for name, reason in EXCLUDED.items()]
    tail = [
        "## Refused",
        "",
        "Each is an error only when it is reached.",
        "",
        row("Name", "Why"),
        "|---|---|",
    ]
    return "\n".join([HEAD, *map(family_text, FAMILIES), *tail, *refused, ""])


if __name__ == "__main__":
    PAGE.write_text(page_text(), encoding="utf-8")
