"""Every sample in the README and in docs/ runs, and every link leads somewhere.

A page's samples run in order, in one folder and with shared variables. The word after the backticks says how:

| Word | The block |
|---|---|
| `python` | Is run. It may use `spark`, and Dask's `client` |
| `python PATH` | Quotes that file, and must stand in it |
| `ipython` | Is a cell, with the variables of the page's Python |
| `r` | Is DML. For `s3://` it gets `$key`, `$secret` and `$endpoint` |
| `sh` | Has its `partita` commands run, and no others |
| `console` | Is a session at the prompt, which must answer as shown |
| `text` | Is output or a synopsis |
"""

import io
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from partita import MLContext, dml
from partita.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FIXTURES = {"spark": "spark", "client": "dask_client"}  # by the names that samples know them by

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def tokens_of(page):
    return MarkdownIt("js-default").parse(page.read_text(encoding="utf-8"))


def links_of(page):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    return [link for child in inline if (link := child.attrs.get("href") or child.attrs.get("src"))]


def anchors_of(page):
    """As GitHub spells them."""
    tokens = tokens_of(page)
    titles = [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the samples take a reader to have."""
    folder, rng, rows = tmp_path_factory.mktemp("manual"), np.random.default_rng(0), 120
    table = pd.DataFrame(
        {
            "customer": np.arange(rows),
            "months": rng.integers(1, 60, rows),
            "bill": np.where(rng.random(rows) < 0.1, np.nan, rng.uniform(20, 120, rows).round(2)),
            "plan": rng.choice(["monthly", "yearly"], rows),
            "region": rng.choice(["north", "south"], rows),
            "left": rng.choice(["yes", "no"], rows),
        }
    )
    for name in ("past", "customers"):
        (folder / name).mkdir()
    for name in ("past/0.csv", "customers.csv", "later.csv", "new.csv"):
        table.to_csv(folder / name, index=False)
    table.to_parquet(folder / "customers/0.parquet")
    texts = {
        "script.dml": 'X = read(ifdef($X, "data.csv")); print(sum(X) * ifdef($reg, 1))',
        "data.csv": "1,2\n3,4\n",
        "train.csv": "a,b\n1,2\n3,4\n",
        "people.csv": "name,age,height\nAnn,31,1.7\nBo,8,1.2\n",
        "houses.csv": "town,area\nOslo ,70\noslo,\nBern,95\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


class Reader:
    """Someone who tries a page's samples. It has a method for each word after the backticks."""

    def __init__(self, fixture):
        self.fixture = fixture
        self.names = {"__name__": "__sample__"}

    def python(self, code, quoted=None):
        if quoted:
            assert code in (ROOT / quoted).read_text(encoding="utf-8")
            return
        if "import onnxruntime" in code:
            pytest.importorskip("onnxruntime")  # its wheels come late for a new Python
        compiled = compile(code, "<sample>", "exec")
        for name in FIXTURES.keys() & compiled.co_names:
            self.names[name] = self.fixture(FIXTURES[name])
        exec(compiled, self.names)

    def ipython(self, code):
        shell = self.fixture("ipython")
        shell.push({name: value for name, value in self.names.items() if not name.startswith("_")})
        shell.run_cell(code).raise_error()

    def r(self, code):
        script = dml(code)
        if "s3://" in code:
            assert "$endpoint" in code, "it would call Amazon"
            storage = self.fixture("storage")
            system = pytest.importorskip("s3fs").S3FileSystem(**storage)
            system.mkdir("bucket")
            system.put("data.csv", "bucket/train/0.csv")
            script.input("$key", storage["key"]).input("$secret", storage["secret"])
            script.input("$endpoint", storage["endpoint_url"])
        MLContext().execute(script)

    def sh(self, code):
        self.fixture("monkeypatch").setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"print(1)")))
        for command in re.findall(r"(?m)(?:^|&& )partita\b([^\n#&>|]*)", code):
            if "--engine spark" in command:
                self.fixture("spark")  # or the command would start one of its own
            assert main(shlex.split(command)) == 0, command

    def console(self, code):
        patch, capsys = self.fixture("monkeypatch"), self.fixture("capsys")
        lines = re.findall(r"(?m)^(dml> |\.\.\.  )?(.+)", code.removeprefix("$ partita\n"))
        patch.setenv("PARTITA_HISTORY", "")
        patch.setattr("sys.stdin", io.StringIO("".join(f"{text}\n" for prompt, text in lines if prompt)))
        patch.setattr("sys.stdin.isatty", lambda: True)
        capsys.readouterr()
        assert main([]) == 0
        assert capsys.readouterr().out.splitlines() == [text for prompt, text in lines if not prompt]

    def text(self, code):
        pass


@each_page
def test_the_samples_run(page, files, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "home"))
    reader = Reader(request.getfixturevalue)
    request.addfinalizer(reader.names.clear)  # its contexts share their engines with later tests
    for block in tokens_of(page):
        if block.type == "fence":
            language, *arguments = block.info.split() or ["text"]
            print(f"{page.name}:{block.map[0] + 1}")  # shown if it fails
            getattr(reader, language)(block.content, *arguments)


@each_page
def test_the_links_resolve(page):
    for link in links_of(page):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors_of(target), link


def test_the_readme_links_every_page():
    assert {ROOT / link.partition("#")[0] for link in links_of(PAGES[0])} >= set(PAGES[1:])
