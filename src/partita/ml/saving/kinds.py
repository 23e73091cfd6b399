"""Values that are stored as simpler values. Each row is part of the file format."""

from __future__ import annotations

import datetime
import operator
import sys
from collections import Counter
from collections.abc import Callable
from decimal import Decimal
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from numpy.lib import format as npy
from sklearn.utils import Bunch

from partita.blocks.matrices import is_scipy
from partita.traffic import Traffic

_TWISTER_WORDS = 624
_MOST_EQUAL_HASHES = 100


class Kind(NamedTuple):
    tag: str
    matches: Callable[[Any], bool]
    simplified: Callable[[Any], Any]
    rebuilt: Callable[[Any], Any]  # from whatever a file holds, so it may raise anything


def _exactly(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds


def _instance(module: str, name: str) -> Callable[[Any], bool]:
    """Without importing the module."""
    return lambda value: isinstance(value, getattr(sys.modules.get(module), name, ()))


def _items(make: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Only of a list, whose length the file has paid for."""

    def rebuilt(items: Any) -> Any:
        if type(items) is not list:
            raise TypeError("a list is missing")
        return make(items)

    return rebuilt


def _hashed(
    make: Callable[[Any], Any], key: Callable[[Any], Any] = lambda item: item
) -> Callable[[Any], Any]:
    """Keys can be chosen to have one hash, and a table of them takes quadratic time."""

    def rebuilt(items: list[Any]) -> Any:
        if max(Counter(hash(key(item)) for item in items).values(), default=0) > _MOST_EQUAL_HASHES:
            raise ValueError("too many keys have the same hash")
        return make(items)

    return _items(rebuilt)


def _object_array(parts: list[Any]) -> Any:
    shape, items = parts
    return _items(lambda items: np.fromiter(items, object, len(items)))(items).reshape(_items(tuple)(shape))


def _key_of_pair(pair: list[Any]) -> Any:
    key, _ = pair
    return key


def _masked(parts: list[Any]) -> Any:
    cells, mask = parts
    if cells.shape != mask.shape:
        raise ValueError("a mask does not fit its array")
    return np.ma.MaskedArray(cells, mask)


def _sparse_parts(matrix: Any) -> list[Any]:
    form = "csc" if matrix.format == "csc" else "csr"
    is_array, matrix = type(matrix).__name__.endswith("array"), matrix.asformat(form)
    return [form, is_array, [*map(int, matrix.shape)], matrix.data, matrix.indices, matrix.indptr]


def _sparse(parts: list[Any]) -> Any:
    from scipy import sparse

    form, is_array, shape, cells, indices, starts = parts
    kinds = {"csr": (sparse.csr_matrix, sparse.csr_array), "csc": (sparse.csc_matrix, sparse.csc_array)}
    if not isinstance(cells, np.ndarray) or indices.dtype.kind != "i" or starts.dtype.kind != "i":
        raise ValueError("a sparse matrix has arrays of the wrong types")
    if (starts[1:] < starts[:-1]).any():  # SciPy looks only if the last is positive
        raise ValueError("a sparse matrix's rows are out of order")
    matrix = kinds[form][is_array]((cells, indices, starts), shape=_items(tuple)(shape))
    matrix.check_format(full_check=True)
    return matrix


def _random_state(state: tuple[Any, ...]) -> Any:
    # NumPy would read beyond the words, and its rejection sampling would never end on words of zero.
    if type(state) is not tuple or not 0 <= state[2] <= _TWISTER_WORDS or not any(state[1][1:_TWISTER_WORDS]):
        raise ValueError("a RandomState is out of range")
    generator = np.random.RandomState(0)
    generator.set_state(state)
    return generator


def _is_distribution(value: Any) -> bool:
    stats, family = sys.modules.get("scipy.stats"), getattr(value, "dist", None)
    return (
        stats is not None
        and isinstance(family, stats.rv_continuous | stats.rv_discrete)
        and type(vars(stats).get(family.name)) is type(family)
        and all(isinstance(number, Real) for number in (*value.args, *value.kwds.values()))
    )


def _distribution(parts: list[Any]) -> Any:
    from scipy import stats

    name, numbers, named = parts
    family = vars(stats)[name]
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f"{name} is not a distribution")
    if not all(isinstance(number, Real) for number in (*_items(list)(numbers), *named.values())):
        raise ValueError(f"the parameters of {name} are not numbers")
    return family(*numbers, **named)


def _traffic(counts: dict[str, int]) -> Traffic:
    traffic = Traffic()
    for name, count in counts.items():
        setattr(traffic, name, operator.index(count))
    return traffic


def _bounds(span: Any) -> list[Any]:
    return [span.start, span.stop, span.step]


def _calendar(kind: Any) -> Kind:
    return Kind(kind.__name__, _exactly(kind), kind.isoformat, kind.fromisoformat)


def _of_pandas(name: str) -> Kind:
    return Kind(
        name,
        _instance("pandas", name),
        lambda value: value.isoformat(),
        lambda text: getattr(import_module("pandas"), name)(text),
    )


def _gap_of_pandas(name: str) -> Kind:
    return Kind(
        name,
        lambda value: value is getattr(sys.modules.get("pandas"), name, None),
        lambda _: None,
        lambda _: getattr(import_module("pandas"), name),
    )


KINDS = (
    Kind("tuple", _exactly(tuple), list, _items(tuple)),
    Kind(
        "pairs",
        _exactly(dict),
        lambda value: [[*pair] for pair in value.items()],
        _hashed(dict, _items(_key_of_pair)),
    ),
    Kind(
        "scalar", lambda value: isinstance(value, np.generic), np.asarray, lambda cell: cell.reshape(())[()]
    ),
    Kind("float", _exactly(float), repr, float),
    Kind("int", _exactly(int), hex, lambda text: int(text, 16)),
    Kind("bytes", _exactly(bytes), lambda value: np.frombuffer(value, np.uint8), np.ndarray.tobytes),
    Kind("set", _exactly(set), lambda value: sorted(value, key=repr), _hashed(set)),
    Kind("frozenset", _exactly(frozenset), lambda value: sorted(value, key=repr), _hashed(frozenset)),
    Kind("slice", _exactly(slice), _bounds, _items(lambda bounds: slice(*bounds))),
    Kind("range", _exactly(range), _bounds, _items(lambda bounds: range(*bounds))),
    Kind("bunch", _exactly(Bunch), dict, lambda items: Bunch(**items)),
    Kind(
        "objects",
        lambda value: type(value) is np.ndarray and value.dtype.kind in "OT",
        lambda value: [[*value.shape], value.ravel().tolist()],
        _object_array,
    ),
    Kind(
        "masked",
        _exactly(np.ma.MaskedArray),
        lambda value: [np.ma.getdata(value), np.ma.getmaskarray(value)],
        _masked,
    ),
    Kind("sparse", is_scipy, _sparse_parts, _sparse),
    Kind("dtype", lambda value: isinstance(value, np.dtype), npy.dtype_to_descr, npy.descr_to_dtype),
    Kind(
        "random_state",
        lambda value: type(value) is np.random.RandomState and "MT19937" in str(value),
        np.random.RandomState.get_state,
        _random_state,
    ),
    Kind(
        "distribution",
        _is_distribution,
        lambda value: [value.dist.name, [*value.args], value.kwds],
        _distribution,
    ),
    Kind(
        "traffic",
        _exactly(Traffic),
        lambda value: {name: int(getattr(value, name)) for name in Traffic.__slots__},
        _traffic,
    ),
    Kind("decimal", _exactly(Decimal), str, lambda text: Decimal(str.strip(text))),
    Kind("uuid", _exactly(UUID), str, UUID),
    Kind("path", lambda value: isinstance(value, Path), Path.as_posix, Path),
    *map(_calendar, (datetime.datetime, datetime.date, datetime.time)),
    Kind(
        "timedelta",
        _exactly(datetime.timedelta),
        lambda value: [value.days, value.seconds, value.microseconds],
        _items(lambda parts: datetime.timedelta(*parts)),
    ),
    *map(_of_pandas, ("Timestamp", "Timedelta")),
    *map(_gap_of_pandas, ("NA", "NaT")),
    # Such as the names of some columns. It comes back as an array, which needs no pandas.
    Kind("index", _instance("pandas", "Index"), np.asarray, lambda cells: cells),
)
KIND_OF_TAG = {kind.tag: kind for kind in KINDS}
