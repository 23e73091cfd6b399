"""The runner of SystemML's own notebook, on scripts of ours that solve the same problems."""

import runpy
from pathlib import Path

import pytest

import partita

pytest.importorskip("sklearn")

RUNNER = Path(__file__).parents[2] / ".ci" / "notebook.py"
SHIPPED = Path(partita.__file__).parent / "scripts"

FIRST_CELLS = '''
dml("""s = "Hello " + "World!" """)
script = """s = sum(rowSums(rand(rows=$nr, cols=1000, sparsity=0.5, seed=1)) ^ 2)"""
'''
CENTRED = "c = X - mean(X); w = t(c) %*% y / sum(c ^ 2); bias = mean(y - X * w)"
BY_COORDINATE = """
    w = matrix(0, 1, 1); bias = 0
    for (step in 1:20) { bias = mean(y - X %*% w); w = t(X) %*% (y - bias) / (t(X) %*% X) }
"""
BY_INVERSE = """
    A = cbind(X, X * 0 + 1); b = inv(t(A) %*% A) %*% t(A) %*% y
    w = b[1:nrow(b)-1, ]; bias = as.scalar(b[nrow(b), ])
"""


@pytest.mark.parametrize(
    ("last", "failures"), [(BY_INVERSE, 0), (CENTRED + " + 1e-6", 1)], ids=["right", "off"]
)
def test_the_runner_checks_each_example(last, failures, tmp_path, capsys):
    notebook = tmp_path / "notebook.txt"
    notebook.write_text(
        FIRST_CELLS + "".join(f'script = """{s}"""\n' for s in (CENTRED, BY_COORDINATE, last))
    )
    assert runpy.run_path(str(RUNNER))["main"](str(notebook), str(SHIPPED)) == failures
    verdicts = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert (len(verdicts), verdicts.count("FAIL")) == (7, failures)
