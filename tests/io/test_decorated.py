import pytest

from partita import Dataset, PartitaError


def column(folder, text, **options):
    (folder / "t.csv").write_text(text)
    return Dataset.read(folder / "t.csv", [], **options).to_arrow().column("cost").to_pylist()


@pytest.mark.parametrize("partitions", [1, 5])
@pytest.mark.parametrize(
    ("sep", "fields"),
    [
        (",", ['"$1,200"', "?", "($2.50)", "$-3", "15%", "4"]),
        (";", ["1.200 €", "-", "\N{MINUS SIGN}2,50 €", "-3", "15 %", "4"]),
        ("\t", ["1\N{NARROW NO-BREAK SPACE}200", "#DIV/0!", "(2,5)", "-€3", "+15", "4"]),
        (";", ["1'200", "unknown", "-2.5", "£(3)", "1.5e1", "4"]),
    ],
    ids=["dollars", "german", "french", "swiss"],
)
def test_decorated_numbers(tmp_path, sep, fields, partitions):
    text = f"cost{sep}y\n" + "".join(f"{field}{sep}1\n" for field in fields)
    assert column(tmp_path, text, decorated=True, partitions=partitions) == [1200, None, -2.5, -3, 15, 4]
    with pytest.raises(PartitaError, match="is not a number"):
        column(tmp_path, text)


@pytest.mark.parametrize(("field", "dec"), [("$1,200", "."), ("1.200 €", ",")])
def test_a_mark_that_nothing_shows_is_not_guessed(tmp_path, field, dec):
    text = f"cost;y\n{field};1\n?;2\n"
    with pytest.raises(PartitaError, match=r"row 2.*dec="):
        column(tmp_path, text, decorated=True)
    assert column(tmp_path, text, decorated=True, dec=dec) == [1200, None]


def test_placeholders_among_words_stay(tmp_path):
    assert column(tmp_path, "cost,y\n?,1\nnone,2\n", decorated=True, header=True) == ["?", "none"]


@pytest.mark.parametrize("title", ["Sales", "Sales, North, South, 2024"])
def test_a_title_does_not_hide_semicolons(tmp_path, title):
    text = f"{title}\n\ncost;y\n1,5;2,5\n3,5;4,25\n"
    with pytest.raises(PartitaError, match="skip=2 to start at row 3"):
        column(tmp_path, text)
    assert column(tmp_path, text, skip=2) == [1.5, 3.5]
