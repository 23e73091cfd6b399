from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from full_disk import files_of_at_most

from partita import MLContext, PartitaError, dml, getHopDAG, matrix
from partita.dataset.runtime import Runtime
from partita.display.diagrams import OPERATION, Diagram

X = np.random.default_rng(0).random((500, 10))
LOOP = "p = matrix(1, 10, 1)\nfor (i in 1:{}) p = t(X) %*% (X %*% p) / 1000"


def context():
    return MLContext(runtime=Runtime(lazy_cells=100, native=False))


def explain(text, *outputs):
    return context().explain(dml(text).input(X=X).output(*outputs))


def texts(svg):
    return [element.text or "" for element in ElementTree.fromstring(svg).iterfind("{*}text")]


def size(svg):
    root = ElementTree.fromstring(svg)
    return float(root.get("width")), float(root.get("height"))


def test_a_loop_is_one_panel_with_its_sizes_operations_and_bytes():
    script = dml(LOOP.format(30)).input(X=X).output("p")
    plan = context().explain(script)
    shown = texts(plan._repr_svg_())
    assert {"Pass 1 · 500 rows · 30 runs", "M1: 500 x 10", "40.0 kB", "%*%", "crossprod"} <= set(shown)
    assert "reads 40.0 kB a run; moves 80 bytes out, 80 bytes back a run" in shown
    assert plan.traffic.bytes_moved == script.results().traffic.bytes_moved == 30 * 160
    assert size(plan.svg()) == size(explain(LOOP.format(3), "p").svg())


def test_a_large_script_makes_a_bounded_picture(capsys):
    terms = [" + ".join(f"exp(X / {i + j + 1}) * X" for j in range(i % 15 + 1)) for i in range(30)]
    plan = explain("\n".join(f"print(sum({term}) + sum(matrix({i}, 2, 2)))" for i, term in enumerate(terms)))
    width, height = size(plan.svg())
    assert width < 900 and height < 4500
    assert "22 more passes, of other forms" in texts(plan.svg())
    assert str(plan).count("\nPass ") == plan.dot().count("subgraph") == 30
    for box in ElementTree.fromstring(plan.svg()).iterfind("{*}rect"):
        assert float(box.get("x", 0)) + float(box.get("width")) <= width


def test_script_text_stays_text_and_secrets_stay_hidden():
    plan = explain('s = sum(X); token = "hush" # </text><script>&\x01', "s")
    assert r's = sum(X); token = "****" # </text><script>&\x01' in texts(plan.svg())
    assert "<b>&" in texts(getHopDAG(MLContext(), dml('print("<b>&")'))._repr_svg_())


def test_saving(tmp_path):
    plan = explain("s = sum(X)", "s")
    for name, start in (("plan.svg", "<svg"), ("plan.dot", "digraph"), ("plan.txt", "Plan: 1 pass")):
        plan.save(tmp_path / name)
        assert (tmp_path / name).read_text(encoding="utf-8").startswith(start)
    with pytest.raises(ValueError, match=r"\.svg, \.dot or \.txt"):
        plan.save(tmp_path / "plan.png")


def test_a_full_disk_leaves_the_old_plan(tmp_path):
    plan = explain("s = sum(X)", "s")
    (file := tmp_path / "plan.svg").write_text("old")
    with pytest.raises(PartitaError, match=r"cannot write .*plan\.svg"), files_of_at_most(100):
        plan.save(file)
    assert file.read_text() == "old"


def test_a_failed_script_prints_the_plans_that_ran(capsys):
    for text, expected in (("if (sum(X) > 0) stop('no')", "Plan: 1 pass"), ("x = (", "")):
        with pytest.raises(PartitaError):
            context().setExplain(True).execute(dml(text).input(X=X))
        assert capsys.readouterr().out[:12] == expected


def test_a_matrix_explains_its_pending_work():
    total = (matrix(np.ones((1000, 300))) + 1).sum()
    assert {"M1: 1,000 x 300", "sum"} <= set(texts(total.explain().svg()))
    assert (float(total), total.explain().total_passes) == (600_000, 0)


@pytest.mark.parametrize("seed", range(5))
def test_boxes_never_overlap(seed):
    random, diagram = np.random.default_rng(seed), Diagram()
    for place in range(30):
        sources = random.integers(place or 1, size=random.integers(3) * bool(place)).tolist()
        diagram.add(["x" * random.integers(1, 20)] * random.integers(1, 4), OPERATION, sources)
    _, *boxes = ElementTree.fromstring(diagram.svg()).iterfind("{*}rect")
    places = [[float(box.get(key)) for key in ("x", "y", "width", "height")] for box in boxes]
    assert len(places) == 30
    for (x, y, w, h), (u, v, s, t) in combinations(places, 2):
        assert x + w <= u or u + s <= x or y + h <= v or v + t <= y
