"""The file: a zip of `model.json`, which describes the model, and `arrays.bin`, which holds its cells."""

from __future__ import annotations

import json
import os
import zipfile
from collections.abc import Iterable, Mapping
from io import BufferedIOBase
from typing import IO, Any

from partita.blocks.errors import PartitaError
from partita.dataset.rows.columns import DataError
from partita.io.failures import failing_as
from partita.io.locations import locate, shown
from partita.io.outputs import write_whole
from partita.ml.saving.decoding import Decoder
from partita.ml.saving.encoding import Encoder, UnstorableError
from partita.ml.saving.registry import Registry
from partita.version import __version__

FORMAT = 1
_MAGIC = "partita model"
_DESCRIPTION, _ARRAYS = "model.json", "arrays.bin"


def save(
    model: Any,
    path: str | os.PathLike[str],
    *,
    classes: Iterable[type] = (),
    storage_options: Mapping[str, Any] | None = None,
) -> None:
    """Write an estimator or a whole pipeline. A failure leaves any old file as it was.

    `classes` are your own estimators and named tuples that the model holds; `load` must get them too.
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"save takes a model and then a path, but the path is a {type(path).__name__}")
    name, encoder = shown(os.fspath(path)), Encoder(Registry(classes))
    try:
        described = encoder.encode(model)
    except UnstorableError as error:
        raise DataError(f"cannot save {name}: model{error.place} {error}") from None
    document = {"kind": _MAGIC, "format": FORMAT, "written_by": __version__, "model": described}

    def write(file: BufferedIOBase) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_DESCRIPTION), json.dumps(document, separators=(",", ":")))
            with archive.open(zipfile.ZipInfo(_ARRAYS), "w", force_zip64=True) as stream:
                encoder.write_arrays(stream)

    write_whole(path, write, storage_options)


def load(
    path: str | os.PathLike[str],
    *,
    classes: Iterable[type] = (),
    storage_options: Mapping[str, Any] | None = None,
) -> Any:
    """Read what `save` wrote. The file can name only Partita's own classes, and `classes`."""
    name, registry = shown(os.fspath(path)), Registry(classes)
    with failing_as(f"cannot load {name}"):
        location = locate(os.fspath(path), storage_options)
        if (status := location.status()) is None:
            raise DataError(f"cannot load {name}: it is not a file")
        with location.open(status.size) as file:
            try:
                return _read(file, status.size, registry)
            except PartitaError as error:
                raise DataError(f"cannot load {name}: {error}") from None
            except (OSError, MemoryError):
                raise
            except RecursionError:
                raise DataError(f"cannot load {name}: it is nested too deeply") from None
            except Exception as error:  # whatever zipfile, json, NumPy or an estimator makes of bad contents
                cause = f"{type(error).__name__}: {str(error)[:300]}"
                raise DataError(
                    f"cannot load {name}: it is damaged, cut short or not a saved model ({cause})"
                ) from None


def _read(file: IO[bytes], size: int, registry: Registry) -> Any:
    with zipfile.ZipFile(file) as archive:
        text = archive.read(_member(archive, _DESCRIPTION, size))
        document = json.loads(text)
        if document["kind"] != _MAGIC or document["format"] < 1:
            raise DataError("it is not a saved model")
        if document["format"] > FORMAT:
            raise DataError(
                f"it has format {document['format']}, and Partita {__version__} reads formats up to "
                f"{FORMAT}; upgrade to {document['written_by']!s:.40} or later"
            )
        arrays = _member(archive, _ARRAYS, size)
        with archive.open(arrays) as stream:
            model = Decoder(registry, stream, arrays.file_size, len(text)).decode(document["model"])
            if stream.read(1):  # the checksum is only compared at the end
                raise ValueError("it holds more cells than its arrays")
        return model


def _member(archive: zipfile.ZipFile, name: str, size: int) -> zipfile.ZipInfo:
    """Nothing is compressed, so nothing read can be larger than the file."""
    member = archive.getinfo(name)
    if member.compress_type != zipfile.ZIP_STORED:
        raise DataError(f"its {name} is compressed, which save never does")
    if max(member.file_size, member.compress_size) > size or not 0 <= member.header_offset < size:
        raise ValueError(f"{name} lies outside the file")
    return member
