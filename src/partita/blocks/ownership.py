"""Whether a value may be changed in place, which its reference count tells.

The value is passed in a list, its *box*: as an argument it would gain references, whose number depends on
Python's version.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np


def _references(box: list[Any], place: int) -> int:
    return sys.getrefcount(box[place])


_ALONE = _references([object()], 0)


def is_alone(box: list[Any], place: int = 0) -> bool:
    """Whether the box is its only holder."""
    return sys.getrefcount(box[place]) == _ALONE


def is_owned(box: list[Any], place: int = 0) -> bool:
    """Whether nothing else can see the boxed array's cells: no variable, list, view, node or caller."""
    if sys.getrefcount(box[place]) != _ALONE:
        return False
    flags = box[place].flags
    if flags.owndata:
        return flags.writeable
    base = [box[place].base]  # a view is alone if it is the only one of its base
    return (
        type(base[0]) is np.ndarray
        and base[0].flags.owndata
        and flags.writeable
        and _references(base, 0) == _ALONE + 1
    )
