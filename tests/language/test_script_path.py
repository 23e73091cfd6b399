import sys
import zipfile

import pytest

from partita import MLContext, PartitaError, dml, dmlFromFile, dmlFromResource
from partita.language import script_path

TRIPLE = "m_triple = function(double x) return (double y) { y = 3 * x }"


def value_of(script):
    return MLContext().execute(script.output("x")).get("x")


def test_sourced_files_are_found_beside_their_user_and_may_source_each_other(tmp_path):
    (tmp_path / "lib").mkdir()
    for name, other, base in (("even", "odd", "TRUE"), ("odd", "even", "FALSE")):
        (tmp_path / "lib" / f"{name}.dml").write_text(
            f'source("{other}.dml") as other\nprint("top-level statements do not run")\n'
            f"test = function(int n) return (boolean b) "
            f"{{ if (n == 0) b = {base} else b = other::test(n - 1) }}"
        )
    (tmp_path / "main.dml").write_text('source("lib/even.dml") as even\nx = even::test(7)')
    assert value_of(dmlFromFile(tmp_path / "main.dml")) is False


def test_an_error_in_a_library_names_both_files(tmp_path):
    (tmp_path / "lib.dml").write_text('\nfail = function() { stop("no") }')
    (tmp_path / "main.dml").write_text('source("lib.dml") as lib\nx = 1; lib::fail()')
    with pytest.raises(PartitaError, match=r"(?s)lib.dml:2:21: no.*called from .*main.dml:2:8"):
        value_of(dmlFromFile(tmp_path / "main.dml"))


def test_own_functions_come_first_then_builtins_then_the_path(tmp_path, monkeypatch):
    (tmp_path / "triple.dml").write_text(TRIPLE)
    (tmp_path / "abs.dml").write_text(TRIPLE.replace("triple", "abs"))
    monkeypatch.setenv("PARTITA_PATH", str(tmp_path))
    assert value_of(dml("x = triple(abs(-2))")) == 6
    assert value_of(dml("x = triple(2)\ntriple = function(double x) return (double y) { y = 0 }")) == 0
    with pytest.raises(PartitaError, match="did you mean 'triple'"):
        value_of(dml("x = tripel(2)"))


def test_scripts_in_an_installed_jar_are_on_the_path(tmp_path, monkeypatch):
    package = tmp_path / "jarred"
    package.mkdir()
    (package / "__init__.py").write_text("raise RuntimeError('this would start Java')")
    with zipfile.ZipFile(package / "a.jar", "w") as jar:
        jar.writestr("scripts/builtin/triple.dml", TRIPLE)
        jar.writestr("scripts/algorithms/Nine.dml", "x = triple(3)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(script_path, "_APACHE_JARS", {"jarred": "a.jar"})
    assert value_of(dmlFromResource("scripts/algorithms/Nine.dml")) == 9
    assert "jarred" not in sys.modules
