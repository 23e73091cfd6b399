"""A script with its inputs and outputs, and the ways to load one."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from partita.blocks.errors import PartitaError, Source
from partita.context.refused import pydml
from partita.language.script_path import decode_script, find_script, folder_of, read_script

if TYPE_CHECKING:
    from partita.context.results import MLResults
    from partita.language.script_path import Place

_URL_SCHEMES = ("http://", "https://")
_URL_SECONDS = 60
_UNNAMED = "<script>"


class Script:
    """DML text, with the inputs and outputs that it will be run with. It can be run many times.

    `scriptFormat` says whether `scriptString` is the "string" itself, a "file" or a "url". With "auto",
    one line that ends in `.dml` is a file or a URL. With `isResource`, it is looked for on the script path.
    """

    def __init__(
        self, scriptString: str, scriptType: str = "dml", isResource: bool = False, scriptFormat: str = "auto"
    ) -> None:
        if str(scriptType).lower() == "pydml":
            pydml()
        if str(scriptType).lower() != "dml":
            raise ValueError(f'scriptType must be "dml", not {scriptType!r}')
        text = os.fspath(scriptString) if isinstance(scriptString, os.PathLike) else scriptString
        if not isinstance(text, str):
            raise ValueError(f"a script, path or URL must be a string, not {type(text).__name__}")
        source, self.folder = _load(text, "resource" if isResource else scriptFormat)
        self._text, self._origin = source.text, source.name
        self._name: str | None = None
        self._results: MLResults | None = None
        self.inputs: dict[str, Any] = {}  # `$` arguments too
        self.outputs: list[str] = []

    def source(self) -> Source:
        return Source(self._name or self._origin, self._text)

    def input(self, /, *pair: Any, **named: Any) -> Self:
        """Bind variables, or `$` arguments: `input("$reg", 0.1)`, `input(X=X, y=y)`, or both at once."""
        if len(pair) not in (0, 2):
            raise ValueError("input takes a name and a value, or name=value pairs")
        if pair:
            self.inputs[_checked_name(pair[0])] = pair[1]
        self.inputs.update(named)
        return self

    def output(self, *names: str) -> Self:
        """Ask for top-level variables. A requested variable's `write` does not run."""
        self.outputs = list(dict.fromkeys([*self.outputs, *map(_checked_name, names)]))
        return self

    def setScriptString(self, scriptString: str) -> Self:
        self._text = Script(scriptString, scriptFormat="string").getScriptString()
        return self

    def setName(self, name: str) -> Self:
        """The name that error messages give the script."""
        self._name = name
        return self

    def setResults(self, results: MLResults | None) -> Self:
        self._results = results
        return self

    def clearInputs(self) -> Self:
        self.inputs = {}
        return self

    def clearOutputs(self) -> Self:
        self.outputs = []
        return self

    def clearIO(self) -> Self:
        return self.clearInputs().clearOutputs()

    def clearSymbolTable(self) -> Self:
        """Forget the last run's values."""
        return self.setResults(None)

    def clearIOS(self) -> Self:
        return self.clearIO().clearSymbolTable()

    def clearAll(self) -> Self:
        self._text, self._name = "", None
        return self.clearIOS()

    def getScriptString(self) -> str:
        return self._text

    def getScriptExecutionString(self) -> str:
        """The same as `getScriptString`: inputs and outputs are bound without changing the text."""
        return self._text

    def getName(self) -> str | None:
        return self._name

    def getScriptType(self) -> str:
        return "DML"

    def isDML(self) -> bool:
        return True

    def isPYDML(self) -> bool:
        return False

    def getInputVariables(self) -> list[str]:
        return [name for name in self.inputs if not name.startswith("$")]

    def getOutputVariables(self) -> list[str]:
        return list(self.outputs)

    def results(self) -> MLResults | None:
        """The results of the last run."""
        return self._results

    getResults = results

    def displayInputs(self) -> str:
        return _listing("Inputs", [_summary(name, value) for name, value in self.inputs.items()])

    def displayInputParameters(self) -> str:
        parameters = [_summary(name, value) for name, value in self.inputs.items() if name.startswith("$")]
        return _listing("Input Parameters", parameters)

    def displayInputVariables(self) -> str:
        return _listing("Input Variables", self.getInputVariables())

    def displayOutputs(self) -> str:
        values = self._results.variables() if self._results else {}
        return _listing("Outputs", [_summary(n, values[n]) if n in values else n for n in self.outputs])

    def displayOutputVariables(self) -> str:
        return _listing("Output Variables", self.outputs)

    def displaySymbolTable(self) -> str:
        """The variables that outlive a run: the inputs and the outputs."""
        values = {name: self.inputs[name] for name in self.getInputVariables()}
        values |= self._results.variables() if self._results else {}
        return _listing("Symbol Table", [_summary(name, value) for name, value in values.items()])

    def info(self) -> str:
        sections = [self.displayInputs(), self.displayOutputs(), self.displaySymbolTable()]
        return "\n".join(["Script Type: DML\n", *sections, f"Script String:\n{self._text}\n"])

    def __repr__(self) -> str:
        return f"Script({self._name or self._origin})"


def dml(scriptString: str) -> Script:
    """A script from its text, or from a path or URL that ends in `.dml`."""
    return Script(scriptString)


def dmlFromFile(filePath: str) -> Script:
    return Script(filePath, scriptFormat="file")


def dmlFromUrl(url: str) -> Script:
    return Script(url, scriptFormat="url")


def dmlFromResource(resourcePath: str) -> Script:
    """An existing file, or else a script on the script path, such as `scripts/algorithms/LinearRegDS.dml`."""
    return Script(resourcePath, isResource=True)


def _load(text: str, form: str) -> tuple[Source, Place | None]:
    """The script, and the folder that holds it."""
    if form == "auto":
        is_place = text.endswith((".dml", ".pydml")) and "\n" not in text
        form = "string" if not is_place else "url" if text.startswith(_URL_SCHEMES) else "file"
    try:
        match form:
            case "string":
                return Source(_UNNAMED, text), None
            case "url":
                return decode_script(text, _download(text)), None
            case "file":
                return read_script(Path(text)), Path(text).absolute().parent
            case "resource":
                file = find_script(text, [Path.cwd()]) or find_script(text.lstrip("/"))
                if file is None:
                    raise ValueError(f"there is no script {text}, as a file or on PARTITA_PATH")
                return read_script(file), folder_of(file)
    except PartitaError as error:
        raise ValueError(error.message) from None
    raise ValueError(f'scriptFormat must be "auto", "string", "file" or "url", not {form!r}')


def _download(url: str) -> bytes:
    from urllib.request import urlopen

    if not url.startswith(_URL_SCHEMES):
        raise ValueError(f"a script's URL must start with http:// or https://, not {url!r}")
    try:
        with urlopen(url, timeout=_URL_SECONDS) as response:
            return response.read()
    except OSError as error:
        raise ValueError(f"cannot fetch the script {url}: {error}") from None


def _checked_name(name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise ValueError(f"a variable's name must be a string, not {name!r}")
    return name


def _summary(name: str, value: Any) -> str:
    shape = getattr(value, "shape", ())
    return f"({type(value).__name__}) {name}: {' x '.join(map(str, shape)) if shape else value}"


def _listing(title: str, entries: list[str]) -> str:
    lines = [f"  [{place}] {entry}" for place, entry in enumerate(entries, start=1)]
    return "\n".join([f"{title}:", *(lines or ["None"])]) + "\n"
