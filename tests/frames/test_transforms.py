import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import OneHotEncoder

from partita.blocks.errors import PartitaError
from partita.blocks.frames import Frame
from partita.tables import transforms
from partita.tables.loose_json import parse_object

NAN = np.nan
TREES = pd.DataFrame({"tree": ["oak", "elm", None, "elm", "ash"], "age": [10, NAN, 30, 50, 90]})
ENCODE = "[X, M] = transformencode(target=F, spec=spec); "


@pytest.mark.parametrize(
    ("spec", "columns"),
    [
        ("{recode: [tree]}", [[1, 2, NAN, 2, 3], [10, NAN, 30, 50, 90]]),
        ("{ids:true,recode:[1.0,'2',]}", [[1, 2, NAN, 2, 3], [1, 2, 3, 4, 5]]),
        ("{dummycode: [C1], omit: [age]}", [[1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [10, 30, 50, 90]]),
        ("{recode: [tree], omit: [tree, age]}", [[1, 2, 3], [10, 50, 90]]),
        (
            "{recode: [tree], impute: [{id: 1, method: global_mode}, {name: age, method: global_mean}]}",
            [[1, 2, 2, 2, 3], [10, 45, 30, 50, 90]],
        ),
        (
            "{recode: [tree], impute: [{id: 1, method: constant, value: 'no tree'}, "
            "{id: 2, method: constant, value: 0}]}",
            [[1, 2, 4, 2, 3], [10, 0, 30, 50, 90]],
        ),
        (
            "{recode: [tree], bin: [{name: age, method: equi-width, numbins: 4}]}",
            [[1, 2, NAN, 2, 3], [1, NAN, 1, 2, 4]],
        ),
        (
            "{recode: [tree], dummycode: [age], bin: [{name: age, method: equi-height, numbins: 2}]}",
            [[1, 2, NAN, 2, 3], [1, 0, 1, 0, 0], [0, 0, 0, 1, 1]],
        ),
        # Java's hashes of oak, elm and ash are 109785, 100518 and 96886.
        ("{hash: [tree], K: 10}", [[6, 9, NAN, 9, 7], [10, NAN, 30, 50, 90]]),
    ],
)
@pytest.mark.parametrize("stored_as", [None, "csv", "binary"])
def test_encode_and_apply(run, tmp_path, spec, columns, stored_as):
    encoded = run(ENCODE, "X", F=TREES, spec=spec)
    assert_array_equal(encoded.T, columns)
    recall, path = ENCODE, str(tmp_path / "meta")
    if stored_as:
        run(ENCODE + f'write(M, path, format="{stored_as}")', "X", F=TREES, spec=spec, path=path)
        recall = "M = read(path); "
    applied = run(
        recall + "Y = transformapply(target=F, spec=spec, meta=M)", "Y", F=TREES, spec=spec, path=path
    )
    assert_array_equal(applied, encoded)


def test_metadata_is_spelled_as_systemds_spells_it(run, cells, tmp_path):
    spec = "{dummycode: [tree], bin: [{id: 2, numbins: 2}], impute: [{id: 2, method: global_mean}]}"
    script = ENCODE + 'C = transformcolmap(target=M, spec=spec); write(M, path, format="csv", header=TRUE)'
    meta = run(ENCODE, "M", F=TREES, spec=spec)
    spans = run(script, "C", F=TREES, spec=spec, path=str(tmp_path / "m.csv"))
    assert cells(meta) == [["oak·1", "10.0·50.0"], ["elm·2", "50.0·90.0"], ["ash·3", None]]
    assert_array_equal(spans, [[1, 1, 3], [2, 4, 4]])
    assert (tmp_path / "m.csv").read_text().split()[:3] == ["tree,age", "#Meta·MV,null,45.0", "#Meta·ND,3,2"]
    again = run("M = read(path)", "M", path=str(tmp_path / "m.csv"))
    pd.testing.assert_frame_equal(again, meta)


def test_new_values(run):
    spec = "{recode: [tree], bin: [{id: 2, numbins: 4}]}"
    new = pd.DataFrame({"tree": ["fir", "ash"], "age": [-5, 500]})
    applied = run(ENCODE + "Y = transformapply(target=G, spec=spec, meta=M)", "Y", F=TREES, G=new, spec=spec)
    assert_array_equal(applied, [[NAN, 1], [3, 4]])


def test_numbers_match_however_they_were_spelled(run):
    script = 'M = frame(["3·2", "true·1"], 2, 1); F = as.frame(matrix("3 1 0", 3, 1)); '
    applied = run(script + 'Y = transformapply(target=F, spec="{ids:true,recode:[1]}", meta=M)', "Y")
    assert_array_equal(applied.T, [[2, 1, NAN]])


def test_decode(run, cells):
    table = TREES.assign(leaf=["a·b", "c", "c", "a·b", "c"], height=[1.5, 0, 2, 3, 4])
    spec = "{dummycode: [tree], recode: [leaf], bin: [{name: age, numbins: 2}]}"
    decoded = run(ENCODE + "G = transformdecode(target=X, spec=spec, meta=M)", "G", F=table, spec=spec)
    assert list(decoded.columns) == list(table.columns)
    assert cells(decoded) == cells(table.assign(age=[30, NAN, 30, 30, 70]))


def test_against_pandas_and_scikit_learn(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"word": rng.integers(0, 40, 500).astype(str), "x": rng.normal(size=500)})
    table = table.assign(y=table.x, n=rng.integers(-9, 9, 500) / 2)
    spec = "{dummycode: [word], recode: [n], bin: [{name: x, numbins: 7}, "
    spec += "{name: y, method: equi-height, numbins: 5}]}"
    encoded = run(ENCODE, "X", F=table, spec=spec)
    one_hot = OneHotEncoder(categories=[list(table.word.unique())]).fit_transform(table[["word"]])
    codes = pd.cut(table.x, 7, labels=False), pd.qcut(table.y, 5, labels=False), pd.factorize(table.n)[0]
    assert_allclose(encoded, np.column_stack([one_hot.toarray(), np.transpose(codes) + 1]))


def test_wide_dummy_coding_is_never_dense():
    ids = np.random.default_rng(1).permutation(20_000).astype(str).astype(object)
    frame, spec = Frame([ids, np.arange(20_000.0)]), "{ids: true, dummycode: [1]}"
    tracemalloc.start()
    matrix, meta = transforms.encode(frame, spec)
    decoded = transforms.decode(matrix, spec, meta)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (matrix.shape, matrix.nnz) == ((20_000, 20_001), 39_999)
    assert peak < 50e6  # dense, it takes 3.2 GB
    assert_array_equal(decoded.columns, frame.columns)


def test_no_rows(run):
    script = ENCODE + 'E = removeEmpty(target=F, margin="rows", select=matrix(0, 5, 1), empty.return=FALSE); '
    script += (
        "Y = transformapply(target=E, spec=spec, meta=M); G = transformdecode(target=Y, spec=spec, meta=M)"
    )
    applied, decoded = run(script, "Y G", F=TREES, spec="{dummycode: [tree]}")
    assert (applied.shape, decoded.shape) == ((0, 4), (0, 2))


def test_metadata_from_a_folder(run, tmp_path):
    files = {
        "column.names": "tree,age\n",
        "Recode/tree.map": '"ash",1,1\n"elm",2,2\n"oak",3,1\n',
        "Bin/age.bin": "2,10.0,90.0,40.0,2\n",
        "Impute/age.impute": "2,60\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    spec = "{recode: [tree], bin: [{id: 2, numbins: 2}], impute: [{id: 2, method: global_mean}]}"
    script = "Y = transformapply(target=F, spec=spec, meta=transformmeta(spec=spec, meta=folder))"
    applied = run(script, "Y", F=TREES, spec=spec, folder=str(tmp_path))
    assert_array_equal(applied.T, [[3, 2, NAN, 2, 1], [1, 2, 1, 1, 2]])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("{}", r'column 1 \(tree\), row 1: "oak" is not a number'),
        ("{recode: [tree]", "expected ',' or '}', but found its end"),
        ("{recode: [tree]} x", "expected its end"),
        ("{recod: [tree]}", 'unknown key "recod"'),
        ("{recode: [leaf]}", "the columns are tree, age"),
        ("{recode: [1]}", "add ids: true"),
        ("{ids: true, recode: [3]}", "from 1 to 2, but is 3"),
        ("{recode: [age], bin: [{id: 2, numbins: 2}]}", "both recode and bin"),
        ("{bin: [{id: 2, numbins: 1e12}]}", "numbins must be"),
        ("{hash: [tree]}", "K must be"),
        ("{impute: [{id: 2, method: constant}]}", "gives no value"),
        ("{recode: " + "[" * 100, "nested"),
    ],
)
def test_bad_spec(run, spec, message):
    with pytest.raises(PartitaError, match=message):
        run(ENCODE, "X", F=TREES, spec=spec)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("transformapply(target=F[, 1], spec=spec, meta=M)", "1 columns, but its metadata has 2"),
        ("transformapply(target=cbind(F[, 2], F[, 1]), spec=spec, meta=M)", "in another order"),
        ("transformapply(target=F, spec=spec, meta=F)", "not a value·code pair"),
        ("transformdecode(target=X[, 1:2], spec=spec, meta=M)", "describe 4 columns, not 2"),
    ],
)
def test_metadata_that_does_not_fit(run, call, message):
    with pytest.raises(PartitaError, match=message):
        run(f"{ENCODE} Y = {call}", "Y", F=TREES, spec="{dummycode: [tree]}")


def test_loose_json():
    text = r"""{a: [1, -2.5e1, TRUE, null, equi-width,], 'b c': {"d": "\u00e9\n\"", e: '1'}}"""
    assert parse_object(text) == {"a": [1, -25.0, True, None, "equi-width"], "b c": {"d": 'é\n"', "e": "1"}}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("algo: split, out: position", [[1, "to"], [4, "be"], [8, "to"]]),
        ("algo: split, out: count, out_params: {sort_alpha: true}", [["be", 1], ["to", 2]]),
        ("algo: split, out: hash, out_params: {num_features: 10}", [[8, 2], [10, 1]]),
        ("algo: split, out: position, format_wide: true", [["to", "be", "to", None]]),
        ("algo: split, out: count, apply_padding: true", [["to", 2], ["be", 1], ["", -1], ["", -1]]),
        (
            "algo: ngram, algo_params: {ngram_type: token, max_gram: 1}, out: position",
            [[1, "t"], [2, "o"], [4, "b"], [5, "e"]],
        ),
    ],
)
def test_tokenize(run, cells, options, expected):
    script = 'T = tokenize(target=frame([7, "to be  to"], 1, 2), spec=spec, max_tokens=4)'
    tokens = run(script, "T", spec=f"{{id_cols: [1], tokenize_col: 2, {options}}}")
    assert cells(tokens) == [["7", *row] for row in expected]


def test_learned_state_is_passed_on_by_name(run):
    """SystemDS's pipelines call an operation with evalList, and hand its other results to a second one."""
    script = """
        fit = function(matrix[double] X) return (matrix[double] Y, double centre) { centre = mean(X); Y = X }
        shift = function(matrix[double] X, double centre) return (matrix[double] Y) { Y = X - centre }
        results = evalList("fit", list(seq(1, 3)))
        [state, first] = remove(results, 1)
        Y = eval("shift", append(state, list(X=seq(5, 6))))
        Z = eval("shift", append(list(seq(5, 6)), results[2]))
    """
    assert_array_equal(run(script, "Y Z"), [[[3], [4]]] * 2)


def test_a_library_evaluates_a_helper_of_a_file_that_it_uses(run, tmp_path):
    """As SystemDS's apply_pipeline does."""
    (tmp_path / "steps.dml").write_text("twice = function(double x) return (double y) { y = 2 * x }")
    (tmp_path / "pipe.dml").write_text(
        'source("steps.dml") as steps\n'
        "go = function(string step) return (matrix[double] Y) { Y = eval(step, list(4)) }"
    )
    script = f'source("{tmp_path}/pipe.dml") as pipe; Y = pipe::go(step)'
    assert_array_equal(run(script, "Y", step="twice"), [[8]])
    with pytest.raises(PartitaError, match="unknown function 'thrice'"):
        run(script, "Y", step="thrice")
