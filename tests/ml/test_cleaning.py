import numpy as np
import pandas as pd
import pytest
from estimator_checks import Case, common_tests

from partita import Dataset, traffic_growth
from partita.ml import TableCleaner

CASES = [Case(TableCleaner())]
TestCommon = common_tests(CASES)


def wide_table(rows):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "row": np.arange(rows),
            "cents": rng.integers(0, 10**9, rows),
            "key": [f"k{k}" for k in rng.permutation(rows)],
            "zip": [f"{k:05}" for k in rng.zipf(1.2, rows) % 1500],
            "size": [f"{k},5" if k % 50 else "no reply" for k in rng.integers(0, 5000, rows)],
        }
    )


def test_the_uses_do_not_depend_on_the_partitions():
    table = wide_table(3000)
    one, many = (TableCleaner(max_categories=5).fit(Dataset.from_frame(table, partitions=n)) for n in (1, 7))
    assert one.columns_ == many.columns_
    assert [use.kind for use in one.columns_] == ["unused", "number", "unused", "category", "number"]
    assert set(one.columns_[3].categories) == set(table["zip"].value_counts().index[:5])
    sizes = pd.to_numeric(table["size"].str.replace(",", "."), errors="coerce")
    np.testing.assert_array_equal(one.transform(table)[:, 2].astype(float), sizes)


def test_ids_do_not_reach_the_driver():
    def ids(rows):
        return Dataset.from_frame({"key": [f"k{k:07}" for k in range(rows)], "x": np.arange(rows) % 3})

    assert not traffic_growth(lambda data: TableCleaner().fit(data), ids, rows=210_000).grows


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p"),
        *("%d-%b-%Y %H:%M", "%B %d, %Y %I:%M %p", None),
    ],
)
def test_dates_give_the_calendar_of_pandas(form):
    times = pd.Series(pd.date_range("1968-02-27 00:30", periods=40, freq="1001h"))
    found = TableCleaner().fit_transform(pd.DataFrame({"at": times.dt.strftime(form) if form else times}))
    days = (times - pd.Timestamp(0)) / pd.Timedelta(days=1)
    np.testing.assert_allclose(found, np.c_[days, times.dt.month, times.dt.day_of_week, times.dt.hour + 0.5])


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["1", "2", "3+"] * 20, "category"),
        (["1", "2", "?"] * 20, "number"),
        (["02134", "90210", "10001"] * 20, "category"),
        (["2020-02-30", "2020-02-31"] * 30, "category"),
        (list(range(1950, 2010)), "number"),
        (list(range(60)), "unused"),
        ([[1], [2]] * 30, "unused"),
        (["x", None] * 30, "category"),
        ([np.inf, np.nan] * 30, "unused"),
    ],
    ids=range(9),
)
def test_what_a_column_is_taken_for(values, kind):
    table = pd.DataFrame({"column": values, "x": np.linspace(0, 1, 60)})
    assert TableCleaner().fit(table).columns_[0].kind == kind


def test_a_run_of_numbers_is_used_if_nothing_else_is():
    np.testing.assert_array_equal(TableCleaner().fit_transform(np.arange(60)[:, None])[:, 0], np.arange(60))
    with pytest.raises(ValueError, match=r"no column is left.*x0 \(constant\)"):
        TableCleaner().fit(np.ones((5, 1)))


def test_monthly_dates_are_not_days_of_january():
    cleaner = TableCleaner().fit(pd.DataFrame({"month": [f"{k}/1/2020" for k in range(1, 13)]}))
    assert cleaner.columns_[0].form == "month-day-year"
