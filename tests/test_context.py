import functools
import http.server
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import partita
from partita import MLContext, PartitaError, Script, dml, dmlFromFile, dmlFromResource, dmlFromUrl
from partita.dataset.runtime import Runtime

CELLS = np.arange(1.0, 15.0).reshape(7, 2)


@pytest.fixture(params=[None, 0], ids=["eager", "planned"])
def ml(request):
    return MLContext(runtime=Runtime(lazy_cells=request.param))


def test_scalars_cross_as_plain_python_values(ml):
    script = dml('b = !b; i = i + 1; d = d / 2; s = s + "!"; n = sum(X); M = as.matrix(n)')
    script.input(b=np.True_, i=np.int32(2), d=3.0, s="hi").input("X", CELLS).output("b", "i").output(*"dsnM")
    *scalars, M = ml.execute(script).get(*"bidsnM")
    assert [(type(v), v) for v in scalars] == [
        (bool, False),
        (int, 3),
        (float, 1.5),
        (str, "hi!"),
        (float, 105),
    ]
    assert M.toNumPy().tolist() == [[105]]


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda X: X.astype(np.int8),
        lambda X: X.astype(">f4"),
        lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
        pd.DataFrame,
        scipy.sparse.csr_matrix,
        scipy.sparse.coo_array,
        scipy.sparse.dok_array,
        partita.matrix,
        lambda X: MLContext().execute(dml("Y = X").input(X=X).output("Y")).get("Y"),
    ],
)
def test_matrices_of_any_form_go_in(form, ml):
    Y = ml.execute(dml("Y = X * 1").input(X=form(CELLS)).output("Y")).get("Y").toNumPy()
    assert Y.dtype == np.float64
    np.testing.assert_array_equal(Y, CELLS)


def test_one_dimension_is_a_column_and_lists_cross_both_ways(ml):
    script = dml('r = list(rows=nrow(v), first=as.scalar(d["a"])); l = append(l, 3)')
    given = [1, "two"]
    script.input(v=np.array([4, 5, 9]), d={"a": 2.5}, l=given).output("r", "l")
    assert ml.execute(script).get("r", "l") == [{"rows": 3, "first": 2.5}, [1, "two", 3]]
    assert given == [1, "two"]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("X", np.zeros((2, 2, 2)), "the input 'X'.*two dimensions"),
        ("X", np.zeros(2, complex), "the input 'X'.*real numbers"),
        ("X", None, "the input 'X'.*NoneType"),
        ("$X", CELLS, r"\$X must be a scalar"),
    ],
)
def test_bad_inputs_are_named(name, value, message):
    with pytest.raises(PartitaError, match=message):
        MLContext().execute(dml("").input(name, value))


@pytest.mark.parametrize(
    "text",
    [
        "Y = X",
        "Y = t(X)",
        "Y = X[2:7, ]",
        "Y = matrix(X, 2, 7)",
        "Y = X; Y[1, 1] = 0",
        "X[1, 1] = 0; Y = X + 1",
    ],
)
def test_the_callers_array_is_neither_changed_nor_aliased(text, ml):
    X = CELLS.copy()
    script = dml(f"{text}; l = list(Y); s = sum(Y)").input(X=X).output("Y", "l", "s")
    Y, (listed,), s = ml.execute(script).get("Y", "l", "s")
    np.testing.assert_array_equal(X, CELLS)
    assert X.flags.writeable

    X *= 2
    Y.toNumPy()[:] = 0
    assert Y.toNumPy().sum() == listed.toNumPy().sum() == s
    assert ml.execute(script).get("s") > 1.5 * s


def test_a_result_is_unchanged_by_the_script_that_it_is_given_to(ml):
    first = ml.execute(dml("Y = matrix(1, 2, 2)").output("Y")).get("Y")
    second = ml.execute(dml("Y[1, 1] = 5").input(Y=first).output("Y")).get("Y")
    assert (first.toNumPy().sum(), second.toNumPy().sum()) == (4, 8)


def test_inputs_replace_read_and_outputs_replace_write(ml, tmp_path):
    text = """
        fileX = $X; fileB = $B
        X = read(fileX)
        if ($scale > 1) { B = X * $scale; write(B, fileB) }
        n = nrow(X)
        write(n, $N)
    """
    script = dml(text).input("$scale", 2.0, X=CELLS).input("$N", tmp_path / "n").output("B")
    np.testing.assert_array_equal(ml.execute(script).get("B"), 2 * CELLS)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["n", "n.mtd"]
    with pytest.raises(PartitaError, match=r"<script>:3:.*\$X was not given"):
        ml.execute(script.clearInputs())


def test_arguments_are_typed_by_their_text_and_floats_serve_as_ints():
    script = dml("n = nrow(matrix(0, $rows, 1)); k = $k + 1").input("$rows", 1e2).input("$k", "4")
    assert MLContext().execute(script.output("n", "k")).get("n", "k") == [100, 5]


def test_unknown_outputs_are_named():
    with pytest.raises(PartitaError, match="never assigns the output 'bais'; did you mean 'bias'"):
        MLContext().execute(dml("bias = 1").output("bais"))
    with pytest.raises(PartitaError, match="did not assign the output 'x'"):
        MLContext().execute(dml("if (1 > 2) x = 1").output("x"))
    with pytest.raises(PartitaError, match=r"ask for it with .output\('x'\)"):
        MLContext().execute(dml("x = 1")).get("x")


def test_scripts_load_from_files_resources_and_urls(tmp_path, monkeypatch):
    file = tmp_path / "six.dml"
    file.write_text("x = 6")
    monkeypatch.setenv("PARTITA_PATH", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/six.dml"
            scripts = [dmlFromUrl(url), dml(url)]
            with pytest.raises(ValueError, match="404"):
                dmlFromUrl(url + "x")
        finally:
            server.shutdown()
    scripts += [dml(str(file)), dmlFromFile(file), dmlFromResource(str(file)), dmlFromResource("/six.dml")]
    assert [MLContext().execute(script.output("x")).get("x") for script in scripts] == [6] * 6


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: dml(3),
        lambda: dml("missing.dml"),
        lambda: dmlFromFile("missing"),
        lambda: dmlFromResource("missing.dml"),
        lambda: dmlFromUrl("six.dml"),
        lambda: dml("").input("X"),
        lambda: dml("").input("X", 1, 2),
        lambda: MLContext().execute("x = 1"),
        lambda: MLContext().setExplainLevel("all"),
    ],
)
def test_misuse_is_a_value_error(misuse):
    with pytest.raises(ValueError):
        misuse()


@pytest.mark.parametrize(
    ("attempt", "name"),
    [
        (lambda: partita.pydml("x = 1"), "PyDML"),
        (lambda: Script("x = 1", "pydml"), "PyDML"),
        (lambda: partita.Keras2DML(None, None), "Keras2DML"),
        (lambda: partita.Caffe2DML(None), "Caffe2DML"),
        (lambda: MLContext().setForceGPU(True), "setForceGPU"),
    ],
)
def test_what_is_left_out_is_refused_by_name(attempt, name):
    with pytest.raises(NotImplementedError, match=name):
        attempt()


def test_settings_chain_and_reports_follow_the_output(capsys):
    ml = MLContext().setConfigProperty("a", "b").setConfig("c").resetConfig().setGPU(True).setForceGPU(False)
    ml.setStatistics(True).setStatisticsMaxHeavyHitters(1).setExplain(True).setExplainLevel("RUNTIME")
    assert (ml.isStatistics(), ml.isExplain(), ml.isGPU(), ml.isForceGPU()) == (True, True, True, False)
    assert partita.__version__ == ml.version() in ml.info()
    ml.execute(dml("print('first')\nx = sum(rand(rows=1000, cols=1000))").output("x"))
    out = capsys.readouterr().out
    assert out.index("first") < out.index("Plan: 1 pass") < out.index("Statistics")
    assert out.partition("Statistics")[2].count("<script>:") == 1


def test_a_script_describes_and_clears_itself():
    script = dml("y = sum(X) + $k").setName("mine").input("$k", 1, X=CELLS).output("y")
    results = MLContext().execute(script)
    assert script.results() is script.getResults() is results
    assert (script.getInputVariables(), script.getOutputVariables()) == (["X"], ["y"])
    assert "X: 7 x 2" in script.info()
    assert "y: 106.0" in script.displayOutputs()
    assert "$k: 1" in script.displayInputParameters()
    with pytest.raises(PartitaError, match=r"^mine:1:9: undefined variable 'X'"):
        MLContext().execute(script.clearInputs())
    assert (script.clearAll().getScriptString(), script.results(), script.getOutputVariables()) == (
        "",
        None,
        [],
    )


def test_one_context_serves_several_threads(ml):
    def total(k):
        return ml.execute(dml("s = sum(X * k)").input(X=CELLS, k=k).output("s")).get("s")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(12))) == [105 * k for k in range(12)]


def test_the_drawing_links_operations_through_variables():
    script = dml('A = t(X) %*% X\nprint("a\\"b" + sum(A))')
    text = partita.getHopDAG(MLContext(), script, with_subgraph=True)
    nodes = {line.split('"')[1]: line.split()[0] for line in text.splitlines() if "shape=" in line}
    for source, user in [("X", "t"), ("t", "%*%"), ("X", "%*%"), ("%*%", "A"), ("A", "sum"), ("+", "print")]:
        assert f"{nodes[source]} -> {nodes[user]};" in text
    assert text.count("{") == text.count("}") == 3
    assert r'"a\"b"' in text
    assert "print" not in partita.getHopDAG(MLContext(), script, lines=[1])


def test_converters():
    assert (partita.getNumCols(CELLS), partita.getNumCols(CELLS[0])) == (2, 1)
    assert partita.convertToPandasDF(CELLS[:1]).to_dict("list") == {"C0": [1], "C1": [2]}


def test_importing_the_package_is_enough_for_its_modules(monkeypatch):
    monkeypatch.delattr(partita, "ml", raising=False)
    assert partita.ml.Ridge.__name__ == "Ridge"
