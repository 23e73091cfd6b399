"""`text`, Matrix Market and LIBSVM, as other programs spell them."""

import pytest
from numpy.testing import assert_array_equal

from partita.blocks.errors import PartitaError
from partita.io import read

SIZE = {"rows": 2, "cols": 2}
GENERAL = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("name", "text", "options", "expected"),
    [
        ("t", "\ufeff2\t2   4\r\n\r\n 1 1 1.0E-300 \r\n", SIZE, [[1e-300, 0], [0, 4]]),
        ("t", "1 1 5\n2 1 3\n1 1 7\n2 1 0", SIZE, [[7, 0], [0, 0]]),
        ("t", "0 0 0\n", SIZE, [[0, 0], [0, 0]]),
        ("t", "1 1 NA\n", {"rows": 1, "cols": 1}, [[float("nan")]]),
        ("t", GENERAL + "1 2 0\n0 0 0\n", {}, [[0, 0]]),
        ("t", "%%MatrixMarket matrix coordinate pattern symmetric\r%\r2 2 1\r2 1\r", {}, [[0, 1], [1, 0]]),
        ("t.svm", "0.0,2:1.5\n6.0,1:4\n", {}, [[0, 1.5, 0], [4, 0, 6]]),
        ("t.svm", "+1 2:5 1:4 # note\r\n\r\n-1\r\n", {}, [[4, 5, 1], [0, 0, -1]]),
        ("t.svm", "1;2=5\n", {"sep": ";", "indSep": "="}, [[0, 5, 1]]),
    ],
)
def test_spellings(save, name, text, options, expected):
    assert_array_equal(read(save(name, text), **options), expected)


@pytest.mark.parametrize(("text", "expected"), [("7 2:5", [[0, 5, 7]]), ("7 3:5", [[0, 0, 5, 7]])])
def test_cols_in_libsvm_metadata_includes_the_label_unless_an_index_reaches_it(save, text, expected):
    save("t.mtd", '{"format": "libsvm", "cols": 3}')
    assert_array_equal(read(save("t", text)), expected)


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("t", "1 1 1\n\n17 1 3\n", SIZE, "line 3.*no row 17, column 1 in a size of 2 x 2"),
        ("t", "1 1.5 1\n", SIZE, "no row 1, column 1.5"),
        ("t", "0 0 2\n", SIZE, "no row 0"),
        ("t", "1 1 1\n2 2\n2\n", SIZE, "line 2, field 2: expected 'row column value'"),
        ("t", "1 1 1\r\n2 2 x\r\n", SIZE, "line 2, field 3: 'x' is not a number"),
        ("t", "1 1 1\n", {}, "give rows= and cols="),
        ("t", "1 1 1\n", {"rows": 10**12, "cols": 5}, "needs 8.0 TB"),
        ("t", "3 1 x\n", {"data_type": "frame", **SIZE}, "line 1: there is no row 3"),
        ("t", GENERAL + "1000000000000 5 0\n", {}, "needs 8.0 TB"),
        ("t", GENERAL + "%\n2 2 2\n1 1 1\n", {}, "1 values, but its size line announces 2"),
        ("t", GENERAL + "%\n2 2 1\n1 3 1\n", {}, "line 4.*column 3"),
        ("t", GENERAL + "2 2 0\n", {"rows": 3}, "2 rows, but the call says rows=3"),
        ("t", GENERAL.replace("real", "complex") + "1 1 1\n1 1 1 1\n", {}, "complex"),
        ("t", GENERAL.replace("general", "symmetric") + "2 2 2\n1 2 1\n2 1 1\n", {}, "triangle"),
        ("t", "%%MatrixMarket matrix array real general\n2 2\n1\n", {}, "announces 4"),
        ("t.mtx", "1 1 1\n", {}, "line 1 is '1 1 1'"),
        ("t.svm", "1 1:2\n1 2 3\n", {}, "line 2, field 2: expected a label"),
        ("t.svm", "1:2 3:4\n", {}, "line 1.*expected a label"),
        ("t.svm", "1 1:\n", {}, "expected a label"),
        ("t.svm", "1 2:1 1:1 2:3\n", {}, "index 2 is repeated"),
        ("t.svm", "1 -1:2\n", {}, "-1 is not an index"),
        ("t.svm", "1 1:1\n1 5:2\n", {"cols": 3}, "row 2: index 5"),
        ("t.svm", "1 1:1\n", {"rows": 3}, "1 rows"),
    ],
)
def test_a_fault_is_named_with_its_place(save, name, text, options, message):
    with pytest.raises(PartitaError, match=f"^{name}.*{message}"):
        read(save(name, text), **options)
