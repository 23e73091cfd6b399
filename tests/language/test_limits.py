import sys

import pytest

from partita import MLContext, PartitaError, dml, dmlFromFile
from partita.algebra.loops import Growth
from partita.language import script_path, tokens
from partita.language.session import _room_for_calls
from partita.language.translation import inference, python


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
        ("x = list(); for (i in 1:1000) x = list(x)", "nested at most 200 deep"),
    ],
    ids=["brackets", "signs", "blocks", "loops", "lists", "outputs"],
)
def test_deeper_ones_are_refused(script, message):
    with pytest.raises(PartitaError, match=message):
        value_of(script)


@pytest.mark.parametrize(("limit", "message"), [("MAX_TOKENS", "tokens"), ("MAX_CHARACTERS", "characters")])
def test_longer_ones_are_refused(limit, message, monkeypatch):
    monkeypatch.setattr(tokens, limit, 20)
    with pytest.raises(PartitaError, match=f"20 {message}"):
        value_of("x = 1\n" * 10)


def test_a_file_is_not_read_beyond_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(script_path, "MAX_CHARACTERS", 20)
    (tmp_path / "long.dml").write_text("x = 1\n" * 10)
    with pytest.raises(ValueError, match=r"long\.dml is longer than 20 bytes"):
        dmlFromFile(tmp_path / "long.dml")


@pytest.mark.parametrize(
    "step",
    [
        "y = f(n + 1)",
        'y = eval("f", n + 1)',
        'y = as.matrix(evalList("f", [n]))',
        "parfor (i in 1:2) y = f(i)",
    ],
)
def test_endless_recursion_is_refused(step):
    with pytest.raises(PartitaError, match=r"<script>:2:\d+: .* nested too deeply"):
        value_of(f"f = function(int n) return (matrix[double] y) {{\n{step}\n}}\nx = f(1)")


def test_files_may_source_each_other(tmp_path):
    for own, other in ("ab", "ba"):
        body = f"y = 0; if (n != 0) y = 1 + {other}::f(n - 1)"
        text = f'source("{other}.dml") as {other}\nf = function(int n) return (int y) {{ {body} }}\nx = f($n)'
        (tmp_path / f"{own}.dml").write_text(text)
    script = dmlFromFile(tmp_path / "a.dml").output("x")
    assert MLContext().execute(script.input("$n", 3000)).get("x") == 3000
    with pytest.raises(PartitaError, match=r"[ab]\.dml:2:\d+: .* nested too deeply"):
        MLContext().execute(script.input("$n", -1))


def test_runs_that_overlap_do_not_add_to_the_depth():
    usual = sys.getrecursionlimit()
    with _room_for_calls():
        raised = sys.getrecursionlimit()
        with _room_for_calls():
            assert sys.getrecursionlimit() == raised
        assert sys.getrecursionlimit() == raised
    assert sys.getrecursionlimit() == usual


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("(" * 300 + "x" + ")" * 300, "nested at most 50 deep"),
        ("x" + " + x" * 5000, "at most 2,000 tokens"),
        (f"x.matches('{'(' * 5000}')", "nested too deeply"),
        ("x.repeat(20000).replaceAll('.', x.repeat(20000))", "100,000,000 characters"),
        ("String.join(x.repeat(20000), x.repeat(20000).split(''))", "100,000,000 characters"),
    ],
    ids=["brackets", "terms", "groups", "replaceAll", "join"],
)
def test_lambdas_have_limits(function, message):
    escaped = function.replace("'", '\\"')
    with pytest.raises(PartitaError, match=f"<script>:1:5: .*{message}"):
        value_of(f'x = map(as.frame("a"), "x -> {escaped}")')


@pytest.mark.parametrize("statement", ["if (x > 0) v{0} = {0}", "for (i in 1:2) v{0} = {0}"])
def test_a_block_is_analysed_on_its_own_variables(statement, monkeypatch):
    joined, join = [], inference._join_into
    monkeypatch.setattr(
        inference, "_join_into", lambda a, b, **how: joined.append(len(b)) or join(a, b, **how)
    )
    assert value_of("x = 1\n" + "\n".join(map(statement.format, range(300))) + "\nx = v299") == 299
    assert sum(joined) < 10 * 300


def test_a_string_that_grows_in_place_changes_no_copy():
    text = 's = "a"; for (i in 1:300) { old = s; kept = list(s); s = append(s + "b", i %% 10) }'
    last = "a" + "".join(f"b\n{i % 10}" for i in range(1, 301))
    assert value_of(f"{text}; x = [old, as.scalar(kept), s]") == [last[:-3], last[:-3], last]


def test_a_list_that_shrinks_in_place_changes_no_copy():
    text = 'l = list(a=1, b=2, c=3); old = l; [l, b] = remove(l, "b"); [l, a] = remove(l, 1)'
    assert value_of(text + "; x = [old, l, b, a]") == [{"a": 1, "b": 2, "c": 3}, {"c": 3}, {"b": 2}, {"a": 1}]


def test_a_long_chain_of_branches_has_code_in_proportion(monkeypatch):
    dropped, drop = [], python.drop
    monkeypatch.setattr(python, "drop", lambda names: dropped.extend(names) or drop(names))
    strings = "\n".join(f'v{k} = "s{k}"' for k in range(200))
    chain = " else ".join(f'if (y == v{k}) x = v{199 - k} + "!"' for k in range(200))
    assert value_of(f'{strings}\ny = "s150"\n{chain}') == "s49!"
    assert len(dropped) < 5 * 200


def test_frames_that_grow_from_one_another_stay_apart(monkeypatch):
    buffers, joined = set(), Growth.joined

    def noted(growth, pieces):
        column = joined(growth, pieces)
        buffers.add(column.ctypes.data)
        return column

    monkeypatch.setattr(Growth, "joined", noted)
    text = """
        F = frame("a", 9000, 1); row = F[1, ]
        for (i in 1:50) { F = rbind(F, row); F[9000 + i, 1] = "b" + i }
        G = rbind(F, as.frame("g")); H = rbind(F, as.frame("h")); G[9050, 1] = "c"; F[9049, 1] = "d"
        x = list()
        for (i in 9049:9050) x = append(x, as.scalar(F[i, 1]))
        for (i in 9049:9051) x = append(x, as.scalar(G[i, 1]) + " " + as.scalar(H[i, 1]))
    """
    assert value_of(text) == ["d", "b50", "b49 b49", "c b50", "g h"]
    assert len(buffers) == 2
