import subprocess
import sys

import pytest

from partita import __version__
from partita.cli import main

COMMAND = [sys.executable, "-m", "partita"]


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, name="s.dml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return write


def test_arguments_are_typed_by_their_text(script, capsys):
    file = script('print(($n + 1) + " " + $x + " " + (!$b) + " " + $s + " " + ($1 * 2) + " " + $2)')
    assert main(["-f", file, "-nvargs", "n=2", "x=-1e3", "b=true", "s=a=b c", "-args", "-4", "-x"]) == 0
    assert capsys.readouterr() == ("3 -1000.0 FALSE a=b c -8 -x\n", "")


def test_the_plan_depends_on_the_size(script, capsys):
    file = script("X = rand(rows=$rows, cols=20)\nprint(sum(t(X) %*% X) > 0)")
    main([file, "-explain", "-nvargs", "rows=100"])
    small = capsys.readouterr().out
    main(["-explain", "hops", file, "-stats", "1", "-nvargs", "rows=1e5"])
    large = capsys.readouterr().out
    assert small.startswith("TRUE\n")
    assert "Pass 1" not in small
    assert "Statistics" not in small
    assert "Pass 1: 100,000 rows" in large
    assert large.partition("Statistics")[2].count("s.dml:") == 1


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "give one script"),
        (["a.dml", "b.dml"], 2, "give one script"),
        (["a.dml", "-fast"], 2, "unknown option -fast"),
        (["a.dml", "-nvargs", "n"], 2, "name=value"),
        (["a.dml", "-python"], 2, "PyDML is not supported"),
        (["missing.dml"], 1, "cannot read the script missing.dml"),
        (["."], 1, "cannot read the script"),
        (["s.pydml"], 1, "PyDML is not supported"),
        (["latin.dml"], 1, "latin.dml:2: the script is not UTF-8"),
    ],
)
def test_refusals(words, status, message, script, capsys):
    script("x = 1", "s.pydml")
    script(b"\n# \xe9", "latin.dml")
    assert main(words) == status
    out, err = capsys.readouterr()
    assert (out, message in err) == ("", True)


def test_help_and_version(capsys):
    assert main(["--version"]) == main(["-h"]) == 0
    assert capsys.readouterr().out.startswith(f"partita {__version__}\nusage: partita")


def test_an_error_goes_to_standard_error_with_no_traceback(script):
    file = script('\ufeffprint("before")\r\nx = matrix(1, 2, 2)[3, 1]\r\n')
    run = subprocess.run([*COMMAND, file], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (1, "before\n")
    assert run.stderr.splitlines() == [
        "s.dml:2:5: row 3 is out of range for a 2 x 2 matrix",
        "    x = matrix(1, 2, 2)[3, 1]",
        "        ^",
    ]


def test_a_closed_pipe_ends_the_run_quietly(script):
    file = script("for (i in 1:1e7) print(i)")
    with subprocess.Popen([*COMMAND, file], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"1"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_small_script_loads_nothing_heavy(script):
    file = script("X = matrix(1, 2, 2); print(sum(X %*% X))")
    program = f"import sys; from partita.cli import main; main([{file!r}]); print(*sys.modules)"
    result, *modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert result == "8.0"
    heavy = {
        "scipy",
        "pandas",
        "pyarrow",
        "llvmlite",
        "numba",
        "sklearn",
        "threadpoolctl",
        "partita.plan.planner",
    }
    assert heavy.isdisjoint(modules)


def test_the_memory_option_moves_a_matrix_to_the_engine(script, capsys):
    file = script("X = rand(rows=20000, cols=50, seed=1)\nprint(sum(order(target=X)[1:10, ]) > 0)")
    for words, on_engine in ([file], False), (["--engine=threads", "--memory", "16MB", file], True):
        assert main([*words, "-explain"]) == 0
        assert ("on the engine" in capsys.readouterr().out) == on_engine


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--engine", "flink"], "not 'flink'"),
        (["--engine"], "--engine needs a value"),
        (["--memory=lots"], "memory must be a size"),
    ],
)
def test_a_wrong_engine_or_budget_is_a_usage_error(script, capsys, words, message):
    assert main([script("print(1)"), *words]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="it needs signals")
def test_a_terminated_run_leaves_no_spill_files(script, tmp_path, monkeypatch):
    (spills := tmp_path / "spills").mkdir()
    monkeypatch.setenv("TMPDIR", str(spills))
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    file = script("X = cumsum(rand(rows=1e5, cols=10))\nprint(max(X))\nwhile (TRUE) { X = X }")
    with subprocess.Popen([*COMMAND, file, "--memory", "4MB"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        spilled = list(spills.iterdir())
        process.terminate()
    assert (len(spilled), process.returncode, list(spills.iterdir())) == (1, 143, [])
