"""Seeded changes to a saved model: to its bytes, or to its structure, with checksums that are right."""

import io
import json
import math
import zipfile

import numpy as np
from numpy.lib import format as npy

NUMBERS = (0, 1, -1, 2, 3, 255, -(10**6), 10**6, 2**31 - 1, -(2**31))
VALUES = (
    *NUMBERS,
    *(None, True, False, "", "x", 0.5, -0.5, 1e300, 2**40, [], [[]], [1, 2], {"dict": {}}, {"tuple": []}),
    *({"float": "nan"}, {"float": "inf"}, {"int": hex(2**64)}, {"range": [0, 10**10, 1]}, {"same": 0}),
    *({"name": "numpy.exp"}, {"name": "Ridge"}, {"object": ["Ridge", {}]}, {"decimal": "1e999999999"}),
    np.empty((10**10, 0)),
)
TYPES = ("f8", "f4", "f2", ">f8", "i8", "i4", ">i4", "u8", "i1", "?", "c16", "U3", "M8[s]")


def opened(path):
    """The file's description, with its arrays in their places."""
    with zipfile.ZipFile(path) as archive:
        text, cells = archive.read("model.json"), io.BytesIO(archive.read("arrays.bin"))

    def with_array(node):
        if [*node] != ["array"] or not isinstance(node["array"][0], str):
            return node
        kind, shape, order = node["array"]
        content = cells.read(math.prod(shape) * np.dtype(kind).itemsize)
        return np.frombuffer(content, kind).reshape(shape, order=order)

    return json.loads(text, object_hook=with_array)


def packed(document):
    cells, file = [], io.BytesIO()

    def described(array):
        cells.append(array.tobytes())
        return {"array": [npy.dtype_to_descr(array.dtype), array.shape, "C"]}

    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model.json", json.dumps(document, default=described))
        archive.writestr("arrays.bin", b"".join(cells))
    return file.getvalue()


def places(node, path=()):
    yield path, node
    if isinstance(node, dict | list):
        for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
            yield from places(inner, (*path, key))


def replaced(node, path, value):
    """A copy with the value at the path, or with nothing there for `...`."""
    if not path:
        return value
    node = node.copy()
    node[path[0]] = replaced(node[path[0]], path[1:], value)
    if node[path[0]] is ...:
        del node[path[0]]
    return node


@np.errstate(all="ignore")
def changed_array(array, random):
    axis = random.randrange(array.ndim) if array.ndim else None
    how = random.randrange(9)
    if how < 3 and array.size and array.dtype.kind in "iuf":
        cells = array.flatten()
        odd = random.choice([*NUMBERS, math.nan, math.inf, 1e300, random.choice(cells)])
        cells[random.randrange(len(cells)) if how else ...] = np.array(odd).astype(cells.dtype)
        return cells.reshape(array.shape)
    if how == 3 and array.dtype.kind in "biuf":
        return array.astype(random.choice(TYPES))
    if how == 4 or axis is None:
        return random.choice([array.T, array.reshape(-1), array[None], array[..., None]])
    if how == 5:
        return np.flip(array, axis)
    if how == 6:
        return array.repeat(random.choice([2, 50]), axis)
    return array.take(range(min(array.shape[axis], random.choice([0, 1, array.shape[axis] // 2]))), axis)


def with_changed_structure(document, random):
    """The file's bytes, and where they were changed."""
    paths = []
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        found = list(places(document["model"], ("model",)))[1:] or [(("model",), None)]
        arrays = [pair for pair in found if isinstance(pair[1], np.ndarray) and pair[1].size]
        if arrays and random.random() < 0.6:
            path, array = random.choice(arrays)
            value = changed_array(array, random)
        else:
            path = random.choice(found)[0]
            value = random.choice([..., random.choice(found)[1], *random.choices(VALUES, k=4)])
        document = replaced(document, path, None if value is ... and len(path) == 1 else value)
        paths.append((path[3:], f"{value!r:.60}"))
    return packed(document), paths


def with_changed_bytes(document, random):
    content = bytearray(packed(document))
    start = random.choice([random.randrange(len(content)), random.randrange(80), -random.randrange(1, 160)])
    size = random.choice([1, 1, 2, 4, 64])
    content[start : start + size] = random.choice([random.randbytes(size), b"\xff" * size, bytes(size), b""])
    return bytes(content), start
