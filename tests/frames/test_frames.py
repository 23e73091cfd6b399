import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.tables import reshaping

PETS = 'F = frame(["cat", 4, 3.5, TRUE, "hen", 2, 1.25, FALSE], rows=2, cols=4, '
PETS += 'schema=["STRING", "INT64", "FP64", "BOOLEAN"]); '
CAT, HEN = ["cat", 4, 3.5, True], ["hen", 2, 1.25, False]
_ = None


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("G = F", [CAT, HEN]),
        ("G = F[2, 2:3]", [[2, 1.25]]),
        ("G = rev(F)", [HEN, CAT]),
        ("G = t(F[, 1:2])", [["cat", "hen"], ["4", "2"]]),
        ("G = frame(0, rows=2, cols=1)", [["0"], ["0"]]),
        ('G = frame(["a", "b"], rows=2, cols=2)', [["a", "b"], ["a", "b"]]),
        ('G = frame("9007199254740993", 1, 1, "INT64")', [[2**53 + 1]]),
        ("G = cbind(F[, 1], F[, 4], matrix(7, 2, 1))", [["cat", True, 7], ["hen", False, 7]]),
        ("G = rbind(F[1, 1:2], F[2, 2:3])", [["cat", 4.0], ["2", 1.25]]),
        ("G = rbind(as.frame(matrix(0, 0, 0)), F)", [CAT, HEN]),
        ("G = as.frame(list(F))", [CAT, HEN]),
        ("G = freplicate(F, F[2, ])", [HEN, HEN]),
        ('G = F[, 1:2]; G[1, 2] = "5"; G[2, 1] = 0.5', [["cat", 5], ["0.5", 2]]),
        ("G = F[, 2]; G[1, 1] = 0.5", [[0.5], [2.0]]),
        ('G = F[, 2]; G[1, 1] = "many"', [["many"], ["2"]]),
        ('G = F[, 2]; G[1, 1] = ""', [[_], [2.0]]),
        ("G = F; G[1, ] = G[2, ]", [HEN, HEN]),
        ("G = F[, 2:3]; G[, 1] = seq(1, 2)", [[1, 3.5], [2, 1.25]]),
        ('G = replace(target=F, pattern="hen", replacement="owl")', [CAT, ["owl", *HEN[1:]]]),
        ("G = replace(target=F[, 2:4], pattern=1, replacement=9)", [CAT[1:], HEN[1:]]),
        ('G = replace(target=as.frame(NaN), pattern=NaN, replacement="none")', [["none"]]),
        ("G = F == F[1, ]", [[True] * 4, [False] * 4]),
        ('G = "dog" > F[, 1]', [[True], [False]]),
        ('G = frame(["10", "2", ""], 3, 1) > 3', [[True], [False], [False]]),
        ('G = frame(["a", ""], 2, 1) < "b"', [[True], [False]]),
        ('G = removeEmpty(target=frame([0, "", "a", 0], 2, 2), margin="rows")', [["a", "0"]]),
        ('G = removeEmpty(target=frame([0, "", "a", 0], 2, 2), margin="cols")', [["0"], ["a"]]),
        ('G = removeEmpty(target=F, margin="rows", select=seq(0, 1))', [HEN]),
        ('G = removeEmpty(target=frame(0, 3, 2), margin="rows")', [[_, _]]),
        ('G = removeEmpty(target=frame(0, 3, 2), margin="rows", empty.return=FALSE)', []),
        ('G = colnames(cbind(setNames(F[, 1:2], ["a", "b"]), F[, 1]))', [["a", "b", "C3"]]),
        ("G = typeOf(F)", [["STRING", "INT64", "FP64", "BOOLEAN"]]),
        (
            'G = detectSchema(frame(["a", 1, 7, "3000000000", 0.5, 0.1], 1, 6))',
            [["STRING", "BOOLEAN", "INT32", "INT64", "FP32", "FP64"]],
        ),
        ('G = applySchema(frame([1, "NA", "true"], 1, 3), frame("INT32", 1, 3))', [[1, _, 1]]),
        (
            'G = dropInvalidType(frame([1, 2.5, "x"], 3, 1), as.frame("INT32"))',
            [["1"], [_], [_]],
        ),
        ('G = dropInvalidLength(F[, 1:3], matrix("2 -1 3", 1, 3))', [[_, 4, 3.5], [_, 2, _]]),
        (
            'G = valueSwap(frame(["a", 1, 2, "b", "c", "d"], 3, 2), frame(["STRING", "INT32"], 1, 2))',
            [["a", "1"], ["b", "2"], ["c", "d"]],
        ),
    ],
)
def test_builtin(run, cells, script, expected):
    assert cells(run(PETS + script, "G")) == expected


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("G = as.matrix(F)", 'column 1, row 1: "cat" is not a number'),
        ('G = as.matrix(as.frame("1_000"))', "is not a number"),
        ("G = as.scalar(F)", "1 x 1 frame, not 2 x 4"),
        ("G = F[3, 1]", "row 3 is out of range"),
        ("G = F; G[1, ] = F", "cannot assign a 2 x 4 value to a 1 x 4 part"),
        ("G = cbind(F, F[1, ])", "same number of rows"),
        ("G = rbind(F, F[, 1])", "same number of columns"),
        ("G = F == F[, 1:2]", "cannot compare"),
        ("G = frame([1, 2, 3], 2, 2)", "from 3 values"),
        ("G = frame(1, -1, 2)", "cannot make"),
        ('G = frame(1.5, 1, 1, "INT32")', 'INT32 cannot hold "1.5"'),
        ('G = frame(1, 1, 1, "TEXT")', "not a column type"),
        ("G = applySchema(F, F[, 1])", "one row of 4 types"),
        ('G = removeEmpty(target=F, margin="rows", select=seq(1, 3))', "of 2 values, not 3 x 1"),
    ],
)
def test_refusal(run, script, message):
    with pytest.raises(PartitaError, match=message):
        run(PETS + script, "G")


def test_cells_keep_their_types(run):
    script = PETS + "a = as.scalar(F[1, 1]); b = as.scalar(F[1, 2]); c = as.scalar(F[1, 3]); "
    values = run(script + "d = as.scalar(F[1, 4])", "a b c d")
    assert [(type(value), value) for value in values] == [(type(value), value) for value in CAT]


def test_strings_become_numbers(run):
    script = 'F = frame([" 1e2", "", "NA", "true", "-Infinity"], 1, 5); X = as.matrix(F); N = is.na(F)'
    numbers, absent = run(script, "X N")
    assert_array_equal(numbers, [[100, np.nan, np.nan, 1, -np.inf]])
    assert_array_equal(absent, [[0, 1, 0, 0, 0]])


def test_text(run):
    assert run(PETS + "s = toString(F, rows=1, decimal=1)", "s").splitlines() == [
        "# FRAME: nrow = 2, ncol = 4",
        "# C1 C2 C3 C4",
        "# STRING INT64 FP64 BOOLEAN",
        "cat 4 3.5 TRUE",
    ]


def test_a_write_changes_no_other_value(run, cells):
    script = """
        set = function(frame[string] A) return (frame[string] A) { A[2, 1] = "f" }
        F = frame("a", 2, 1); F[1, 1] = "b"
        copy = F; column = F[, 1]; joined = cbind(F, F); kept = list(F); called = set(F)
        F[1, 1] = "c"; joined[2, 1] = "d"; listed = as.frame(kept[1])
        all = cbind(F, copy, column, joined, listed, called)
    """
    assert cells(run(script, "all")) == [list("cbbbbbb"), list("aaadaaf")]


def test_cell_writes_are_in_place(run, monkeypatch):
    buffers, write = set(), reshaping.write

    def watched(box, *rest):
        frame = write(box, *rest)
        buffers.add(frame.columns[0].ctypes.data)
        return frame

    monkeypatch.setattr(reshaping, "write", watched)
    script = 'F = frame(0, 300, 2, "INT64"); for (i in 2:300) F[i, 1] = as.scalar(F[i - 1, 1]) + 1'
    assert run(script, "F")["C1"].tolist() == list(range(300))
    assert len(buffers) == 1


def test_a_write_leaves_a_viewed_column_alone():
    base = np.zeros(4)
    written = reshaping.write([Frame([base[:2]])], 0, 1, 0, 1, Frame([np.ones(1)]))
    assert written.columns[0].tolist() == [1, 0]
    assert not base.any()


def test_pandas_frames_with_text_are_frames(run, cells):
    table = pd.DataFrame(
        {
            "name": ["a", None],
            "kind": pd.Categorical(["x", "y"]),
            "mixed": [1, "b"],
            "small": np.array([1, 2], np.uint8),
            "gaps": pd.array([1, None], "Int64"),
            "flag": [True, False],
        },
        index=[7, 3],
    )
    before = table.copy()
    result, types = run('T = typeOf(F); F[1, 1] = "z"; F[1, 6] = FALSE', "F T", F=table)
    assert list(result.columns) == list(table.columns)
    assert cells(result) == [["z", "x", "1", 1, 1, False], [_, "y", "b", 2, _, False]]
    assert cells(types) == [["STRING", "STRING", "STRING", "INT64", "FP64", "BOOLEAN"]]
    pd.testing.assert_frame_equal(table, before)


def test_pandas_frames_of_numbers_are_matrices(run):
    assert run("s = sum(X)", "s", X=pd.DataFrame({"a": [1, 2], "b": [0.5, 1]})) == 4.5


def test_pandas_dates_are_refused(run):
    with pytest.raises(PartitaError, match="column 'day' must hold real numbers or text"):
        run("G = F", "G", F=pd.DataFrame({"a": ["x"], "day": pd.to_datetime(["2020-01-01"])}))
