"""The parts of SystemML's Python interface that are left out. They can be imported, and refuse by name."""

from __future__ import annotations

from typing import Any, NoReturn

from partita.language.script_path import NO_PYDML


def pydml(*arguments: Any, **named: Any) -> NoReturn:
    """Refused: only DML itself is supported."""
    raise NotImplementedError(NO_PYDML)


def Caffe2DML(*arguments: Any, **named: Any) -> NoReturn:
    """Refused: networks are not translated from other frameworks."""
    raise NotImplementedError("Caffe2DML and Keras2DML are not supported: write the network in DML")


pydmlFromFile = pydmlFromResource = pydmlFromUrl = pydml
Keras2DML = Caffe2DML
