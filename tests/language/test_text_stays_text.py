"""Arguments, names, strings and labels are data, however much they look like DML, Python, Java or LLVM."""

import pandas as pd
import pytest

from partita import MLContext, PartitaError, dml
from partita.dataset.runtime import Runtime
from partita.kernels import jit

TEXTS = [
    '"); stop("ran"); x = ("',
    "'); raise SystemExit #\n",
    "__import__('sys').exit()",
    "x -> x.repeat(3)",
    "{0} {x} %s %n $1 \\1 \\g<0>",
    '}\ndefine void @"ran"() { ret void }',
    "a·1, b: [c]",
    "\x00\r\u2028\ud800",
]


def run(text, *outputs, **inputs):
    return MLContext().execute(dml(text).input(**inputs).output(*outputs)).get(*outputs)


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
class TestText:
    def test_in_an_argument(self, text):
        script = 'f = function(string s = $a) return (string r) { r = s + "" }; x = [$a, ifdef($a, 1), f()]'
        assert run(script, "x", **{"$a": text}) == [text] * 3

    def test_as_the_name_of_an_input_or_an_item(self, text):
        assert run("x = 1", text, "x", **{text: 7}) == [7, 1]
        assert run("x = as.scalar(L[key])", "x", L={text: 3, "b": 4}, key=text) == 3

    def test_as_a_value_of_a_format(self, text, monkeypatch):
        printed = []
        monkeypatch.setattr("partita.language.session._print", printed.append)
        run('print("%s|%d", $a, 2); x = 0', "x", **{"$a": text})
        assert printed == [f"{text}|2\n"]

    def test_as_the_name_of_a_function(self, text):
        with pytest.raises(PartitaError, match="unknown function"):
            run("x = eval($a, 1)", "x", **{"$a": text})

    def test_in_cells_and_column_names(self, text):
        script = """
            spec = "{ids: true, dummycode: [1]}"
            [X, meta] = transformencode(target=F, spec=spec)
            Y = transformapply(target=F, spec=spec, meta=meta)
            back = transformdecode(target=Y, spec=spec, meta=meta)
            cells = [as.scalar(back[1, 1]), as.scalar(colnames(back)), as.scalar(map(F[1, 1], "x -> x + 1"))]
        """
        frame = pd.DataFrame([[text], ["other"]], columns=pd.Index([text], dtype=object), dtype=object)
        assert run(script, "cells", F=frame) == [text, text, text + "1"]


@pytest.mark.parametrize(
    "name", ["g0", "t0", "v_x", "journal", "given", "shared", "dml", "None", "class", "ﬁ"]
)
def test_a_variable_may_have_a_name_that_python_or_the_translator_uses(name):
    text = f"fi = 0; {name} = 2; R = matrix(0, 2, 1); parfor (i in 1:2) R[i, 1] = {name} * i; x = sum(R) + fi"
    assert run(text, "x") == 6


@pytest.mark.parametrize("name", ["session", "self", "name", "items", "named"])
def test_a_label_may_have_the_name_of_a_python_parameter(name):
    assert run(f"x = toString(list({name}=1), {name}=2)", "x") == f"[{name}] 1\n"


def test_no_name_or_number_of_a_script_reaches_llvm(monkeypatch):
    modules, parse = [], jit.llvm.parse_assembly
    monkeypatch.setattr(
        jit.llvm,
        "parse_assembly",
        lambda text, *more, **how: modules.append(text) or parse(text, *more, **how),
    )
    compiler = jit.Compiler("", "")
    monkeypatch.setattr(jit, "host_compiler", lambda: compiler)
    script = dml("marked = seq(1, 4) * $marked; x = sum(marked)").input("$marked", 31337).output("x")
    assert MLContext(runtime=Runtime(lazy_cells=0)).execute(script.setName("marked")).get("x") == 313370
    assert modules and not any("marked" in text or "31337" in text for text in modules)
