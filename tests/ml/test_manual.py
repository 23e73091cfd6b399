"""The samples on the estimators' pages run as they are, and some assert their own results."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
USES = re.compile(r"partita(\.| import )(ml|mllearn|stats|linalg)\b")


def samples_of(page):
    samples = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    return [sample for sample in samples if "pyspark" not in sample]


PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if USES.search("".join(samples_of(page)))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__sample__"}
    for sample in samples_of(page):
        if "import onnxruntime" in sample:
            pytest.importorskip("onnxruntime")  # its wheels come late for a new Python
        exec(sample, names)


def test_the_readme_links_every_page():
    linked = re.findall(r"\]\((docs/[\w-]+\.md)", (ROOT / "README.md").read_text())
    assert {ROOT / link for link in linked} == set(ROOT.glob("docs/*.md"))
