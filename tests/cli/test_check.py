from pathlib import Path

import pytest

import partita as package

TWICE = "twice = function(matrix[double] X) return (matrix[double] Y) { Y = 2 * X }\n"


def places(run):
    return [line for line in run.err.splitlines() if not line.startswith(" ")]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("x = (1 +", "1:9: expected"),
        ("if (FALSE) { x = colsums(1) }", "1:18: unknown function 'colsums'; did you mean 'colSums'?"),
        ("while (FALSE) { X = rand(rowz=1) }", "1:21: rand has no parameter 'rowz'"),
        ("total = 1\nprint(totl + totl)", "2:7: undefined variable 'totl'; did you mean 'total'?"),
        ("f = function() return (int n) { n = m }", "1:37: undefined variable 'm'"),
        (TWICE + "Y = twice(3)", "2:5: the argument 'X' of twice must be a matrix, not a scalar"),
        (TWICE + "[A, B] = twice(seq(1, 2))", "2:10: twice gives 1 result, not 2"),
        ("x = 1; print(x[1, 1])", "1:14: a scalar cannot be indexed"),
        ('source("absent.dml") as a\nx = a::f()', "1:1: cannot find 'absent.dml'"),
        ("s = 0\nparfor (i in 1:3) { s = s * i }\nprint(s)", "2:"),
    ],
)
def test_a_mistake_is_reported_once_with_its_place(script, message, partita):
    run = partita("check -", stdin=script)
    (line,) = places(run)
    assert (run.status, run.out) == (1, "")
    assert line.startswith(f"<stdin>:{message}")


def test_every_mistake_of_every_script_and_what_it_sources(partita):
    Path("lib.dml").write_text("used = function() { print(a) }\nunused = function() { print(b) }")
    Path("one.dml").write_text(
        'source("lib.dml") as lib\nlib::used()\nlib::usd()\nx = nothing()\nprint(x + y)'
    )
    Path("two.dml").write_text('source("lib.dml") as lib\nlib::used()')
    run = partita("check one.dml absent.dml two.dml")
    found = [line.split(": ")[0] for line in places(run)]
    assert (run.status, found) == (
        1,
        ["one.dml:3:1", "one.dml:4:5", "one.dml:5:11", "lib.dml:1:27", "partita"],
    )


def test_nothing_runs_and_arguments_need_no_values(partita):
    script = """A = read($A); k = ifdef($k, "none"); if (k != "none") { n = k * 2 }
        if (exists(n)) print(n + pi); write(A %*% X, "out.csv"); stop("ran")"""
    assert partita("check - --inputs X", stdin=script) == (0, "", "")
    assert not list(Path().iterdir())


def test_the_shipped_scripts_are_clean(partita):
    scripts = sorted((Path(package.__file__).parent / "scripts").rglob("*.dml"))
    assert scripts
    assert partita("check " + " ".join(f"'{path}'" for path in scripts)) == (0, "", "")


def test_a_script_may_be_named_like_a_command_or_be_piped(partita):
    Path("train").write_text("print($x)")
    Path("train.dml").write_text("print(2)")
    assert partita("train -nvargs x=1") == (0, "1\n", "")
    assert partita("train.dml") == (0, "2\n", "")
    assert (
        partita("-nvargs x=3", stdin="print($x)") == partita("- -args 3", stdin="print($1)") == (0, "3\n", "")
    )
    assert partita("", stdin="").status == 2
