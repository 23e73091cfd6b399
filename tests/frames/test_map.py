import pandas as pd
import pytest

from partita.blocks.errors import PartitaError
from partita.tables.java.words import porter_stem


@pytest.fixture
def mapped(run, cells):
    def mapped(rows, source, margin=0):
        table = pd.DataFrame(rows, dtype=object)
        return cells(run("G = map(F, source, margin)", "G", F=table, source=source, margin=margin))

    return mapped


@pytest.mark.parametrize(
    ("text", "body", "expected"),
    [
        (" Ab ", "x.trim().toUpperCase() + x.length()", "AB4"),
        ("ab", 'x.equals("ab") ? "yes" : x', "yes"),
        ("ab", '!x.equals("a") & !x.isEmpty() | x == null', "true"),
        ("", "!x.isEmpty() && x.charAt(0) == 'a'", "false"),
        ("a", "x.charAt(0) + 1", "98"),
        ("a", "(char) (x.charAt(0) + 1)", "b"),
        ("a", "x + 1 / 2 + -7 % 3 + 1e7", "a0-11.0E7"),
        ("2147483647", "Integer.parseInt(x) + 1", "-2147483648"),
        ("2147483647", "Integer.parseInt(x) + 1L", "2147483648"),
        ("-2.5", 'Math.round(Double.parseDouble(x)) + " " + (int) -2.7 + Math.max(1, 0.5)', "-2 -21.0"),
        ("a,b,,", 'x.split(",").length + x.split(",")[1]', "2b"),
        (",a,", 'String.join("|", x.split(",", -1))', "|a|"),
        ("abc", 'String.join("|", x.split(""))', "a|b|c"),
        ("a.b", 'x.replace(".", "$1")', "a$1b"),
        ("a.b é1", r'x.replaceAll("[^\\p{Alnum}]+", "_")', "a_b_1"),
        ("é1", r'x.replaceAll("\\p{L}", "")', "1"),
        ("k=v", r'x.replaceFirst("(\\w)=(?<v>.)", "${v}\\$$1")', "v$k"),
        ("a+b", r'x.matches("\\Qa+\\E.")', "true"),
        ("banana", 'x.indexOf("an") + " " + x.lastIndexOf(\'a\', 4) + x.substring(4)', "1 3na"),
        ("ab", 'x.compareTo("ad") + " " + x.hashCode()', "-2 3105"),
        ("a·b·12", "UtilFunctions.splitRecodeEntry(x)[0]", "a·b"),
        ("a", "null", None),
    ],
)
def test_lambda(mapped, text, body, expected):
    assert mapped([[text], [None]], f"x -> {body}") == [[expected], [None]]


def test_rows_columns_and_pairs(mapped):
    rows = [["a", "b"], ["c", "d"]]
    assert mapped(rows, "r -> new String[]{r[1], r[0] + r[1]}", 1) == [["b", "ab"], ["d", "cd"]]
    assert mapped(rows, "c -> new String[]{c[1], c[0]}", 2) == rows[::-1]
    similar = mapped([["ab"], ["bcd"]], "(x, y) -> UtilFunctions.jaccardSim(x, y)")
    assert similar == [["0.0", "0.25"], ["0.0", "0.0"]]
    assert mapped([["a b c d", "a x d"]], "x -> UtilFunctions.getWordErrorRate(x[0], x[1])", 1) == [["0.5"]]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x -> x.getClass()", "the method getClass is not supported"),
        ("x -> x.__class__", "the method __class__ is not supported"),
        ("x -> System.nanoTime()", "System.nanoTime is not supported"),
        ("x -> len(x)", "len is not supported"),
        ("x -> new StringBuilder(x)", "new StringBuilder is not supported"),
        ("x -> { return x; }", "expected a value but found '{'"),
        ("UtilFunctions.syntacticalPatternDiscovery(0.8,NA)", "syntacticalPatternDiscovery.* not supported"),
        ("x -> x.substring(2)", 'column 1 \\(0\\), row 2: .* characters 2 to 1 of "c"'),
        ("x -> x.length(1)", "cannot call length with String, int"),
        ("x -> x < 1", "cannot apply < to String and int"),
        ("x -> x.length() / 0", "by zero"),
        ("x -> Integer.parseInt(x)", "as an int"),
        ('x -> x.matches("[a-z&&b]")', "set inside a set"),
        ('x -> x.replaceAll("a", "$3")', "group that is missing"),
        ("x -> x.repeat(2000000000)", "more than 100,000,000 characters"),
        ("x -> " + "(" * 200 + "x" + ")" * 200, "nested at most"),
    ],
)
def test_refusal(mapped, source, message):
    with pytest.raises(PartitaError, match=message):
        mapped([["ab"], ["c"]], source)


def test_stems():
    words = "caresses ponies agreed hopping filing happy relational generalizations adoption controlling is"
    stems = "caress poni agre hop file happi relat gener adopt control is"
    assert list(map(porter_stem, words.split())) == stems.split()
