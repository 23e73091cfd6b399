"""One matrix in every layout that a caller may hold it in, and sparse matrices that are broken."""

import pickle

import numpy as np
import scipy.sparse as sp


def misaligned(array):
    moved = np.ndarray(array.shape, array.dtype, np.zeros(array.nbytes + 1, np.uint8), 1)
    moved[...] = array
    return moved


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def frozen(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def strided(array):
    return array.repeat(2, axis=-1)[..., ::2]


def backwards(array):
    return np.flip(np.flip(array).copy())


def unmasked(array):
    return np.ma.MaskedArray(array, False)


LAYOUTS = (misaligned, swapped, frozen, strided, backwards, unmasked, np.asfortranarray)


def changed(matrix, **arrays):
    """Behind SciPy's back, after it has noted that the matrix is in order."""
    assert getattr(matrix, "has_canonical_format", True)
    vars(matrix).update({name: change(getattr(matrix, name)) for name, change in arrays.items()})
    return matrix


def shuffled(X, store):
    """Each cell in two halves, in no order, with a stored zero, but marked as sorted."""
    rows = store(X)
    lines = np.arange(len(rows.indptr) - 1).repeat(np.diff(rows.indptr))
    order = np.lexsort((np.random.default_rng(0).random(3 * rows.nnz), np.tile(lines, 3)))
    return changed(
        rows,
        data=lambda data: np.concatenate([data / 2, data / 2, data * 0])[order],
        indices=lambda indices: np.tile(indices, 3)[order],
        indptr=lambda starts: starts * 3,
    )


def sparse_forms(X):
    """Each has the cells of X, which are small whole numbers."""
    forms = {name: sp.coo_array(X).asformat(name) for name in ("coo", "csr", "csc", "bsr", "lil", "dok")}
    forms |= {"matrix": sp.csr_matrix(X), "int8": sp.csc_array(X.astype(np.int8))}
    forms |= {f"shuffled {store.__name__}": shuffled(X, store) for store in (sp.csr_array, sp.csc_array)}
    for layout in (misaligned, swapped, frozen, strided):
        forms[f"{layout.__name__} csr"] = changed(sp.csr_array(X), data=layout, indices=layout, indptr=layout)
    for kind in (np.int64, np.uint16):
        forms[f"{kind.__name__} indices"] = changed(
            sp.csr_array(X), indices=lambda own, k=kind: own.astype(k)
        )
    if sum(X.shape) <= 100:  # SciPy warns of more diagonals
        forms["dia"] = sp.dia_array(X)
    return forms


def with_cell(place, value):
    def change(array):
        array = array.astype(np.int64)
        array[place] = value
        return array

    return change


def broken_forms(X):
    faults = {
        "large index": {"indices": with_cell(-1, 10**9)},
        "index that wraps": {"indices": with_cell(-1, 2**32)},
        "negative index": {"indices": with_cell(0, -(10**8))},
        "fractions": {"indices": lambda own: own + 0.5},
        "falling indptr": {"indptr": with_cell(1, 10**9)},
        "indptr that ends at 0": {"indptr": lambda own: with_cell(1, 10**9)(own * 0)},
        "indptr past the end": {"indptr": with_cell(-1, 10**9)},
        "short indptr": {"indptr": lambda own: own[:-1]},
        "short data": {"data": lambda own: own[:1]},
    }
    forms = {
        f"{form} {name}": changed(sp.coo_array(X).asformat(form), **fault)
        for form in ("csr", "csc", "bsr")
        for name, fault in faults.items()
    }
    for value in (-(10**8), 10**9):
        forms[f"coo {value}"] = changed(sp.coo_array(X), coords=lambda own, v=value: (own[0] * 0 + v, own[1]))
        forms[f"lil {value}"] = lists = sp.lil_array(X)
        lists.rows[0], lists.data[0] = [value], [1.0]
    forms["coo short data"] = changed(sp.coo_array(X), data=lambda own: own[:1])
    forms["lil long data"] = lists = sp.lil_array(X)
    lists.data[0] = [1.0] * 100_000
    forms["dia short data"] = changed(sp.dia_array(np.eye(*X.shape)), offsets=lambda _: np.arange(-50, 3))
    return forms


def state_of(value):
    """Bytes that differ if anything in it was changed."""
    return pickle.dumps(
        (vars(value), dict(value) if value.format == "dok" else 0) if sp.issparse(value) else value
    )
