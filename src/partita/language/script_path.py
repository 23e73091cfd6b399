"""Where scripts are looked for: PARTITA_PATH, the jars of Apache's packages, and last our own."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from partita.blocks.errors import PartitaError, Position, Source
from partita.language.tokens import MAX_CHARACTERS

if TYPE_CHECKING:
    import zipfile

# A file or folder, on disk or in a jar.
Place: TypeAlias = "Path | zipfile.Path"

NO_PYDML = "PyDML is not supported: write the script in DML"
SEALED = "the scripts of a loaded model may open no files, but for .dml files under PARTITA_PATH"

_APACHE_JARS = {"systemds": "SystemDS.jar", "systemml": "systemml-java/systemml-*[0-9].jar"}
_SHIPPED = Path(__file__).parent.parent


def read_script(file: Place) -> Source:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_CHARACTERS + 1)  # it may be a data file, or a pipe that never ends
    except OSError as error:
        raise PartitaError(f"cannot read the script {file}: {error.strerror}") from None
    return decode_script(str(file), data)


def decode_script(name: str, data: bytes) -> Source:
    if name.endswith(".pydml"):
        raise PartitaError(f"{name}: {NO_PYDML}")
    if len(data) > MAX_CHARACTERS:
        raise PartitaError(f"{name} is longer than {MAX_CHARACTERS:,} bytes")
    try:
        return Source(name, data.decode("utf-8-sig").replace("\r\n", "\n"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1  # `data` may also hold a byte order mark
        raise PartitaError(f"{name}:{line}: the script is not UTF-8 text") from None


def find_script(path: str, nearby: Iterable[Place] = ()) -> Place | None:
    """The first file at `path` under one of the `nearby` folders, or else on the script path."""
    for folders in (nearby, search_folders()):
        for folder in folders:
            file = folder.joinpath(os.path.normpath(path).replace(os.sep, "/"))
            if os.path.isfile(file) if isinstance(file, Path) else file.is_file():
                return file
    return None


def installed_script(path: str, beside: Place | None = None, position: Position | None = None) -> Place:
    """For a script that is not trusted: a file on the script path, or `beside` another that is."""
    named = Path(path)
    is_inside = named.suffix == ".dml" and not named.anchor and ".." not in named.parts
    if not is_inside or (file := find_script(path, [] if beside is None else [beside])) is None:
        raise PartitaError(f"cannot open '{path}': {SEALED}", position)
    return file


def folder_of(file: Place) -> Place:
    return cast("Place", file.parent)


def script_names() -> Iterator[str]:
    """The names that could be called as functions written in DML."""
    for folder in search_folders():
        if folder.is_dir():
            yield from (file.name[:-4] for file in folder.iterdir() if file.name.endswith(".dml"))


def search_folders() -> Iterator[Place]:
    yield from (Path(entry) for entry in os.environ.get("PARTITA_PATH", "").split(os.pathsep) if entry)
    for package, pattern in _APACHE_JARS.items():
        for jar in _installed_jars(package, pattern):
            yield from _with_script_folders(jar)
    yield from _with_script_folders(_SHIPPED)


def _with_script_folders(root: Place) -> list[Place]:
    return [root, root / "scripts", root / "scripts" / "builtin"]


@cache
def _installed_jars(package: str, pattern: str) -> list[Place]:
    from importlib.util import find_spec

    spec = find_spec(package)  # importing the package would want Java
    folders = (spec and spec.submodule_search_locations) or []
    return [_opened(jar) for folder in folders for jar in sorted(Path(folder).glob(pattern))]


def _opened(jar: Path) -> Place:
    import zipfile

    archive = zipfile.ZipFile(jar)
    # A `Path` works out the folders of every entry, and nearly all of them are Java's.
    archive.filelist = [entry for entry in archive.filelist if not entry.filename.endswith(".class")]
    return zipfile.Path(archive)
