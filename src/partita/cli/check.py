"""`partita check`."""

from __future__ import annotations

from argparse import Namespace

from partita.blocks.errors import PartitaError
from partita.cli.scripts import script_at
from partita.cli.usage import say
from partita.language.checking import find_mistakes


def run(given: Namespace) -> int:
    inputs = [name.strip() for names in given.inputs for name in names.split(",")]
    said: set[str] = set()  # several scripts may source one faulty file
    for path in given.scripts:
        try:
            mistakes = find_mistakes(*script_at(path), inputs)
        except PartitaError as error:
            mistakes = [error]
        except RecursionError:
            mistakes = [PartitaError(f"{path}: the script is nested too deeply to check")]
        for mistake in mistakes:
            if (text := str(mistake) if mistake.position else f"partita: {mistake}") not in said:
                said.add(text)
                say(text)
    return 1 if said else 0
