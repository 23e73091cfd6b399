import runpy
from pathlib import Path

from partita.language.builtins import BUILTINS, EXCLUDED

ROOT = Path(__file__).parents[2]


def test_the_builtin_reference_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "builtins_reference.py"))
    assert tool["PAGE"].read_text("utf-8") == tool["page_text"](), "run python tools/builtins_reference.py"


def test_every_builtin_has_a_summary_and_is_not_also_excluded():
    assert [form.name for forms in BUILTINS.values() for form in forms if not form.summary] == []
    assert not BUILTINS.keys() & EXCLUDED.keys()


def test_the_sweep_counts_scripts_and_names_what_fails(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PARTITA_PATH", "")  # so that what the sweep sets is undone
    sweep = runpy.run_path(str(ROOT / ".ci" / "sweep.py"))["main"]
    (tmp_path / "good.dml").write_text("f = function() { print(sum(seq(1, 2))) }\nf()\nx = compress(1)")
    assert not sweep([str(tmp_path)])
    report = capsys.readouterr().out
    assert "3 calls of native builtins" in report
    assert "excluded: compress, in good.dml" in report

    (tmp_path / "unknown.dml").write_text("if (FALSE) x = noSuchBuiltin(1)")
    (tmp_path / "broken.dml").write_text("x = (")
    assert sweep([str(tmp_path)])
    report = capsys.readouterr().out
    assert "unknown.dml:1:16: unknown function 'noSuchBuiltin'" in report
    assert "broken.dml:1:6: expected an expression" in report
