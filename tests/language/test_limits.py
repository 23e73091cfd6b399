import pytest

from partita import MLContext, PartitaError, dml
from partita.language import tokens


def value_of(script):
    return MLContext().execute(dml(script).output("x")).get("x")


def loops(depth):
    return "x = 0\n" + "".join(f"for (i{k} in 1:1) " for k in range(depth)) + "x = x + 1"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("y = -1; x = " + "abs(" * 190 + "y" + ")" * 190, 1),
        ("y = 1; x = " + " + ".join(["y"] * 3000), 3000),
        ("y = 999\n" + " else ".join(f"if (y == {k}) x = {k}" for k in range(1000)), 999),
        (loops(20), 1),
    ],
    ids=["calls", "terms", "branches", "loops"],
)
def test_long_and_deep_scripts_run(script, expected):
    assert value_of(script) == expected


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("x = " + "(" * 5000 + "1" + ")" * 5000, "nested at most 200 deep"),
        ("x = " + "-" * 5000 + "1", "nested at most 200 deep"),
        ("if (TRUE) {" * 5000, "nested at most 200 deep"),
        (loops(21), "nested at most 20 deep"),
        ("x = list(); for (i in 1:20000) x = list(x)", "nested too deeply"),
    ],
    ids=["brackets", "signs", "blocks", "loops", "lists"],
)
def test_deeper_ones_are_refused(script, message):
    with pytest.raises(PartitaError, match=message):
        value_of(script)


@pytest.mark.parametrize(("limit", "message"), [("MAX_TOKENS", "tokens"), ("MAX_CHARACTERS", "characters")])
def test_longer_ones_are_refused(limit, message, monkeypatch):
    monkeypatch.setattr(tokens, limit, 20)
    with pytest.raises(PartitaError, match=f"20 {message}"):
        value_of("x = 1\n" * 10)
