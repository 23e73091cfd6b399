"""Forged model files, and faults during a save. PARTITA_FUZZ=100 forges a hundred times as many."""

import json
import os
import random
import subprocess
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from tampering import opened, packed, with_changed_bytes, with_changed_structure

from partita import PartitaError, ml

FIXTURES = Path(__file__).parent / "fixtures"
ROUNDS = round(8 * float(os.environ.get("PARTITA_FUZZ", "1")))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.partita"


def test_a_forged_file_is_refused_or_cannot_crash(path):
    uses, loaded, tried = json.loads((FIXTURES / "format-1.json").read_text()), 0, 0
    for name, model in ml.load(FIXTURES / "format-1.partita").items():
        ml.save(model, path)
        document, use = opened(path), uses["models"][name]
        for seed in range(ROUNDS):
            change = with_changed_structure if seed % 8 else with_changed_bytes
            content, where = change(document, random.Random(f"{name} {seed}"))
            path.write_bytes(content)
            tried += 1
            with warnings.catch_warnings(action="ignore"), suppress(PartitaError):
                forged = ml.load(path)
                loaded += 1
                try:
                    for method in use["results"]:
                        getattr(forged, method)(uses["inputs"][use["input"]])
                except Exception as error:  # NUMBA_BOUNDSCHECK=1 turns a stray index into this one
                    assert str(error) != "index is out of bounds", (name, seed, where)
                    assert isinstance(error, PartitaError) or not isinstance(error, MemoryError), (name, seed)
    assert 0.2 * tried < loaded < 0.9 * tried


def ridge(**state):
    return {"object": ["Ridge", state]}


VAST = {"range": [0, 10**12, 1]}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ridge(feature_names_in_=VAST), "expands"),
        (ridge(n_outputs_=2**31), "expands"),
        (ridge(coef_=np.empty((10**6, 10**6, 0))), "expands"),
        (ridge(coef_={"objects": [[10**12, 0], []]}), "expands"),
        ({"objects": [VAST, []]}, "a list is missing"),
        ({"pairs": [VAST]}, "a list is missing"),
        ({"traffic": {"dict": {"passes": {"decimal": "1e999999999"}}}}, "TypeError"),
        ({"set": [{"int": hex(n * sys.hash_info.modulus)} for n in range(200)]}, "same hash"),
        ({"random_state": {"tuple": ["MT19937", [0] * 624, 0, 0, 0.0]}}, "out of range"),
        (ridge(_takes={"bunch": {"dict": {"text": True}}}), "replaced"),
        (ridge(n_features_in_=2.5), "not a count"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_never_finish_or_skip_the_checks(model, message, path):
    path.write_bytes(packed({"kind": "partita model", "format": 1, "model": model}))
    with pytest.raises(PartitaError, match=f"cannot load .*{message}"):
        ml.load(path)


@pytest.mark.parametrize("coef", [np.ones(4), None, "x"], ids=repr)
def test_attributes_that_do_not_fit_together_are_refused(coef, path):
    model = ml.make_pipeline(ml.StandardScaler(), ml.Ridge()).fit(np.eye(3), [1, 2, 3])
    model[-1].coef_ = coef
    ml.save(model, path)
    with pytest.raises(PartitaError, match="damaged"):
        ml.load(path)


def test_n_grams_end_with_the_longest_document():
    documents = ["one two three"] * 200
    counts = [ml.HashingVectorizer(ngram_range=(2, most)).transform(documents) for most in (3, 2**31)]
    assert counts[0].nnz == 600 and (counts[0] != counts[1]).nnz == 0
    assert ml.HashingVectorizer(ngram_range=(9, 2**31)).transform(documents).nnz == 0


def test_a_search_may_sample_a_vast_range(path):
    spread = {"random_state": range(2**32)}
    ml.save(ml.RandomizedSearchCV(ml.Ridge(), spread), path)
    assert ml.load(path).param_distributions == spread


@pytest.mark.parametrize(
    ("lefts", "message"),
    [([0, -1, -1], "do not exist"), ([1, 0, -1], "do not exist"), ([1, 2, -1], "two parents")],
)
def test_trees_with_cycles_or_shared_nodes(lefts, message, path):
    model = ml.DecisionTreeRegressor().fit(np.arange(3.0)[:, None], [0, 1, 5])
    model.trees_.children_left[:], model.trees_.feature[:] = [*lefts, -1, -1], 0
    ml.save(model, path)
    with pytest.raises(PartitaError, match=message):
        ml.load(path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
def test_a_full_disk_and_then_a_kill_leave_the_old_file(path):
    """The system refuses the bytes beyond a limit: first with an error, and then by ending the process."""
    program = f"""
import resource, signal, numpy as np, partita
from partita.ml import save
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
for reaction in (signal.SIG_IGN, signal.SIG_DFL):
    signal.signal(signal.SIGXFSZ, reaction)
    try:
        save(np.ones(500_000), {str(path)!r})
    except partita.PartitaError as error:
        print(error, flush=True)
"""
    ml.save("old", path)
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert ended.returncode < 0 and ended.stdout.count("cannot write") == 1
    assert ml.load(path) == "old"
    ml.save("new", path)
    assert ml.load(path) == "new" and list(path.parent.iterdir()) == [path]
