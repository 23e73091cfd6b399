"""Any script gives a result, or our error with its place. PARTITA_FUZZ scales the counts."""

import os
from collections import Counter
from random import Random

import fuzzed_scripts
import numpy as np
import pytest

from partita import PartitaError
from partita.algebra import is_matrix
from partita.algebra.inputs import borrow
from partita.blocks import matrices
from partita.blocks.errors import Source
from partita.dataset.runtime import Runtime
from partita.engines.threads import Threads
from partita.language.kinds import flag_of
from partita.language.scopes import Library
from partita.language.script_path import decode_script
from partita.language.session import Session
from partita.language.translation.bodies import translate_script
from partita.language.values import leaves

SCALE = int(os.environ.get("PARTITA_FUZZ", "1"))

PLACES = {
    "eager": {},
    "planned": {"lazy_cells": 0, "native": False},
    "partitioned": {"lazy_cells": 0, "native": False, "driver_bytes": 0, "partition_bytes": 64},
}


@pytest.fixture(autouse=True)
def small_sparse_matrices(monkeypatch):
    monkeypatch.setattr(matrices, "SPARSE_FROM_CELLS", 12)
    monkeypatch.setattr(matrices, "SPARSE_BELOW_DENSITY", 0.3)


def outcomes(attempt, scripts):
    counts, faults = Counter(), {}
    for script in scripts:
        try:
            attempt(script)
            counts["results"] += 1
        except PartitaError as error:
            counts["errors"] += 1
            if not str(error).startswith("fuzzed.dml:") and not (error.position and error.callers):
                faults.setdefault(f"no place: {error}"[:90], script)
        except Exception as error:
            faults.setdefault(repr(error)[:90], script)
    assert not faults, "\n".join(f"{fault}\n    {script!r}" for fault, script in faults.items())
    assert min(counts["results"], counts["errors"]) > counts.total() / 10


def translate(data):
    session = Session(Runtime(Threads(1), memory="1GB"), {})
    with session.running():
        session.library = library = Library(decode_script("fuzzed.dml", data), None)
        translate_script(session, library.main, {}, [])
        for function in library.main.functions.values():
            if function.definition.body is not None:
                session.entry(function)


def runner(place):
    runtime = Runtime(Threads(1), memory="1GB", **PLACES[place])
    inputs = {name: borrow(value) for name, value in fuzzed_scripts.inputs().items()}

    def run(text):
        session = Session(runtime, {})
        session.print = len
        for value in leaves(session.run(Source("fuzzed.dml", text), None, inputs, ["x"]).values()):
            if type(value) is np.ndarray:
                assert (value.ndim, value.dtype) == (2, np.float64)
            elif not is_matrix(value) and not hasattr(value, "parts"):
                flag_of(value)

    return run


def test_mutants_of_our_scripts():
    random, scripts = Random(1), fuzzed_scripts.own_scripts()
    chosen = random.choices(scripts, [1 / (200 + len(text)) for text in scripts], k=500 * SCALE)
    outcomes(translate, (fuzzed_scripts.mutant(random, text) for text in chosen))


@pytest.mark.parametrize("place", PLACES)
def test_sentences_of_the_grammar(place):
    random = Random(place)
    outcomes(runner(place), (fuzzed_scripts.Sentences(random).script() for _ in range(80 * SCALE)))


@pytest.mark.parametrize("place", PLACES)
def test_builtins_with_odd_arguments(place):
    random = Random(place)
    names = [*fuzzed_scripts.CALLABLE, *["map", "transformencode", "transformapply", "tokenize"] * 10]
    outcomes(runner(place), (fuzzed_scripts.call(random, name) for name in names * 2 * SCALE))
