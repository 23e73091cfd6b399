import numpy as np
import pytest
from IPython.core.error import UsageError
from IPython.utils.capture import capture_output

from partita import MLContext, PartitaError


@pytest.fixture(scope="module")
def shell(ipython):
    ipython.push({"cells": np.arange(6.0).reshape(3, 2), "k": 2, "dask": np})
    return ipython


def test_a_hash_inside_a_word_is_text(shell):
    shell.run_cell("%%dml -o tag -a tag=a#b  # it's a comment\ntag = $tag").raise_error()
    assert shell.user_ns["tag"] == "a#b"


def test_inputs_arguments_and_outputs(shell):
    cell = """%%dml -i X=cells, k -o G said=text -a k '$name={k} $k' -a half=0.5  # a comment
G = t(X) %*% X * k * $k * $half
text = $name"""
    assert shell.run_cell(cell).success
    cells = shell.user_ns["cells"]
    np.testing.assert_array_equal(shell.user_ns["G"], cells.T @ cells * 2)
    assert shell.user_ns["said"] == "{k} $k"
    assert shell.run_cell("%%dml -i G -o corner\ncorner = as.scalar(G[1, 1])").success
    assert shell.user_ns["corner"] == 40


def test_an_error_names_the_line_of_the_cell_and_assigns_nothing(shell, capsys):
    result = shell.run_cell("%%dml -i cells -o never\nnever = 1\nB = cells %*% cells\nprint(sum(B))")
    assert isinstance(result.error_in_exec, PartitaError)
    shown = "".join(capsys.readouterr()).strip().splitlines()
    assert shown[0].startswith("<cell>:3:11: ")
    assert [line.strip() for line in shown[1:]] == ["B = cells %*% cells", "^"]
    assert "never" not in shell.user_ns


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-i absent", "no Python variable 'absent'"),
        ("-o =w", "NAME or NEW=OLD"),
        ("--engine flink", "'flink' is not threads"),
        ("--engine cells", "%%dml: "),
        ("--memory lots", "memory must be a size"),
        ("--fast", "unrecognized"),
        ("-a x='", "quotation"),
    ],
)
def test_a_wrong_line_is_a_usage_error(shell, line, message):
    with pytest.raises(UsageError, match=message):
        shell.run_cell_magic("dml", line, "x = 1")


def test_a_context_is_used_and_left_as_it_was(shell):
    context = shell.user_ns["small"] = MLContext(memory="2MB")
    with capture_output() as captured:
        shell.run_cell_magic("dml", "-e small -o R --explain --stats", "R = rand(rows=1e4, cols=50, seed=1)")
    assert "on the engine" in captured.outputs[0].data["image/svg+xml"]
    assert "Statistics" in captured.stdout
    assert not (context.isStatistics() or context.isExplain())


def test_a_cluster_in_a_variable(shell, dask_client):
    shell.user_ns["client"] = dask_client
    shell.run_cell_magic("dml", "-e client -o S", "S = seq(1, 3e6) %*% matrix(1, 1, 4)")
    assert "on Dask" in shell.user_ns["S"]._repr_html_()
    assert "cannot be shown" not in shell.user_ns["S"]._repr_html_()
