"""`train`, `predict`, `evaluate` and `describe`."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from partita import ml
from partita.cli import main
from partita.cli.commands import respelt


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    happy = rng.random(rows) < 0.5
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D")
    table = pd.DataFrame(
        {
            "customer": np.arange(rows) + 10_000 * seed,
            "bill": rng.uniform(20, 120, rows).round(2),
            "plan": rng.choice(["basic", "007", "1.50"], rows),
            "joined": days.strftime("%d/%m/%Y"),
            "income": rng.integers(500, 90_000, rows),
            "note": [
                f"{'very glad' if own else 'quite angry'} about ticket {k}" for k, own in enumerate(happy)
            ],
            "mail": [f"user{k}@example.org" for k in range(rows)],
            "shop": "main",
            "spare": None,
        }
    )
    risk = (table["bill"] - 70) / 15 + 4 * (table["plan"] == "007") - 3 * happy
    table["left"], table["price"] = np.where(risk > 0, "yes", "no"), (300_000 + 20_000 * risk).round(2)
    for name in ("bill", "plan", "joined", "note", "left"):
        table.loc[rng.random(rows) < 0.03, name] = None
    return table


PAST, NEW = customers(300, 0), customers(80, 1)
PAST_TEXT, NEW_TEXT = (table.to_csv(index=False) for table in (PAST, NEW))


def csv(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    PAST.to_csv(folder / "past.csv", index=False)
    words = ["--label", "left", "--ignore", "price", "--model", "linear", "--holdout", "0"]
    assert main(["train", str(folder / "past.csv"), *words, "-o", str(folder / "m.partita")]) == 0
    return (folder / "m.partita").read_bytes()


@pytest.fixture
def files(saved, partita):
    Path("m.partita").write_bytes(saved)
    Path("past.csv").write_text(PAST_TEXT)
    Path("new.csv").write_text(NEW_TEXT)
    return ml.load("m.partita")


def test_training_says_what_it_did_on_standard_error(files, partita):
    run = partita("train past.csv --label left --ignore price --model logistic -o again.partita")
    assert (run.status, run.out) == (0, "")
    for line in (
        f"classification of left on {PAST['left'].count()} rows",
        f"left out: {PAST['left'].isna().sum()} rows with no label",
        "numbers: bill, income\n",
        "categories: plan\n",
        "dates: joined (day-month-year)",
        "free text: note",
        "customer (looks like an ID), mail (looks like an ID)",
        "shop (constant), spare (empty), price (as asked)",
        "held-out score on 59 rows: accuracy 0.8",
    ):
        assert line in run.err
    assert (ml.load("again.partita").predict_proba(NEW) == files.predict_proba(NEW)).all()


@pytest.mark.parametrize(
    "options",
    [
        "left --model forest --set n_estimators=20 --set max_features=0.5",
        "left --model bayes",
        "price --model linear",
        "price --model boosting --set max_iter=30",
        "price --model svm",
        "price --model neighbours --ignore joined,income",
        "price --model mlp --set solver=lbfgs --set hidden_layer_sizes=(4,) --set max_iter=60 --set alpha=1",
    ],
)
def test_each_model_learns_and_predicts_a_pandas_frame_alike(options, files, partita):
    label = options.split()[0]
    other = "price" if label == "left" else "left"
    run = partita(f"train past.csv -o o.partita --holdout 0 --ignore {other} --label {options}")
    assert (run.status, ".py" in run.err) == (0, False)
    predicted = pd.read_csv(io.StringIO(partita("predict o.partita new.csv").out))["prediction"]
    from_frame, known = ml.load("o.partita").predict(pd.read_csv("new.csv")), NEW[label].notna()
    if label == "left":
        assert list(predicted) == list(from_frame)
        assert metrics.accuracy_score(NEW[label][known], predicted[known]) > 0.7
    else:
        np.testing.assert_allclose(predicted, from_frame, rtol=1e-9)
        assert metrics.r2_score(NEW[label], predicted) > 0.6


def test_evaluate_gives_scikit_learns_metrics(files, partita):
    found, known = json.loads(partita("evaluate m.partita new.csv --json").out), NEW[NEW["left"].notna()]
    truth, predicted, chances = known["left"], files.predict(known), files.predict_proba(known)
    by_class = found.pop("classes")
    assert found == pytest.approx(
        {
            "rows": len(known),
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "log_loss": metrics.log_loss(truth, chances),
            "roc_auc": metrics.roc_auc_score(truth, chances[:, 1]),
        }
    )
    assert [own["f1"] for own in by_class] == pytest.approx(metrics.f1_score(truth, predicted, average=None))
    NEW.assign(left="maybe").to_csv("odd.csv", index=False)
    run = partita("evaluate m.partita odd.csv")
    assert (run.out.split()[:4], "never saw" in run.err) == (["rows", "80", "accuracy", "0"], True)


@pytest.mark.parametrize(
    "change",
    [
        lambda new: (
            new.drop(columns=["left", "shop", "customer"]).iloc[:, ::-1].assign(weight="12%", more="?")
        ),
        lambda new: new[new["plan"] == "007"],
        lambda new: new[new["plan"] == "1.50"].head(1),
        lambda new: new.assign(plan="unseen"),
        lambda new: new.assign(plan=None, bill=None, joined=None, note=None),
    ],
)
def test_a_new_file_may_differ_in_form(change, files, partita):
    change(NEW).to_csv("changed.csv", index=False)
    expected = files.predict_proba(change(NEW))[:, 1]
    found = csv(partita("predict m.partita changed.csv --probabilities").out)
    assert list(found) == ["prediction", "probability_no", "probability_yes"]
    np.testing.assert_allclose(found["probability_yes"].astype(float), expected)
    np.testing.assert_allclose(files.predict_proba(pd.read_csv("changed.csv"))[:, 1], expected)


def test_rows_keep_their_order_through_parts_pipes_and_formats(files, partita):
    expected = partita("predict m.partita new.csv --keep customer,bill").out
    assert csv(expected)["prediction"].tolist() == files.predict(NEW).tolist()
    NEW[:30].to_csv("z1.csv", index=False)
    NEW[30:].to_csv("z2.csv", index=False)
    NEW[:30].to_csv("_first.csv", index=False)
    for data in ("'z*.csv'", "_first.csv z2.csv", "new.csv --memory 1MB"):
        assert partita(f"predict m.partita {data} -k customer -k bill").out == expected
    assert partita("predict m.partita - -k customer,bill", stdin=NEW.to_csv(index=False)).out == expected
    NEW.assign(joined=pd.to_datetime(NEW["joined"], dayfirst=True)).to_parquet("new.parquet")
    euros = [f"€{value:,}".replace(",", ".") for value in NEW["income"]]
    NEW.assign(income=euros).to_csv("german.csv", index=False, sep=";", decimal=",")
    for data in ("new.parquet", "german.csv"):
        assert csv(partita(f"predict m.partita {data}").out)["prediction"].equals(csv(expected)["prediction"])
    for name, read in (("p.csv.gz", pd.read_csv), ("p.parquet", pd.read_parquet)):
        assert partita(f"predict m.partita new.csv -k customer,bill -o {name}")[:2] == (0, "")
        pd.testing.assert_frame_equal(read(name), pd.read_csv(io.StringIO(expected)), check_dtype=False)


def test_numbers_may_have_units_and_marks_for_gaps(partita):
    Path("t.csv").write_text('cost,y\n"$1,200.50",a\n?,b\n$3,b\n')
    run = partita("describe t.csv --json")
    cost = json.loads(run.out)["columns"][0]
    assert (cost["min"], cost["max"], cost["gaps"]) == (3, 1200.5, 1)
    Path("t.csv").write_text("cost;y\n$1,200;a\n?;b\n")  # which could be 1200 or 1.2
    assert partita("train t.csv -l y -o m.partita").status == 1


def test_kept_columns_are_copied_as_written(files, partita):
    NEW.assign(bill="1.50", prediction="+007").to_csv("new.csv", index=False)
    found = csv(partita("predict m.partita new.csv --keep-all").out)
    given = csv(Path("new.csv").read_text()).rename(columns={"prediction": "input_prediction"})
    pd.testing.assert_frame_equal(found.drop(columns="prediction"), given)


def test_a_file_with_no_rows_gives_only_the_header(files, partita):
    NEW[:0].to_csv("none.csv", index=False)
    assert partita("predict m.partita none.csv -k mail") == (0, "mail,prediction\n", "")


@pytest.mark.parametrize(
    ("labels", "options", "task", "last"),
    [
        (["0", "1", ""], "", "classification", "1"),
        (["1.0", "2.0", "?"], "", "classification", "2"),
        (["a", "NA", "N/A"], "", "classification", "NA"),
        (["007", "08"], "", "classification", "08"),
        (["0.5", "1.5"], "--task classification", "classification", "1.5"),
        (["1", "3"], "--task regression", "regression", "3"),
        (["0.5", "1.5"], "", "regression", "1.5"),
        (["False", "True"], "", "classification", "true"),
        (["a, b", 'say "c"'], "", "classification", 'say "c"'),
    ],
)
def test_labels_choose_the_task_and_come_back_as_they_were(labels, options, task, last, partita):
    table = pd.DataFrame({"y": labels * 8, "x": [0.5, 1.5, 2.5][: len(labels)] * 8})
    table.to_csv("t.csv", index=False)
    assert f"{task} of y" in partita(f"train t.csv -l y -m tree -o m.partita {options}").err
    predicted = csv(partita("predict m.partita t.csv").out)["prediction"]
    assert (predicted[1], predicted.nunique()) == (last, 2)
    table[1:2].to_csv("one.csv", index=False)
    found = json.loads(partita("evaluate m.partita one.csv --json").out)
    assert found.get("accuracy") == 1 or found["mae"] == 0


def test_files_with_no_header_may_lack_a_label_that_came_first(partita):
    Path("t.csv").write_text("0,1.5,7\n1,2.5,7\n" * 5)
    assert partita("train t.csv -l C1 -m tree -o m.partita").status == 0
    assert partita("predict m.partita -", stdin="2.5,1.0\n1.5,9.0\n").out == "prediction\n1\n0\n"


def test_groups_need_no_label(partita):
    table = pd.DataFrame({"size": np.tile([0.0, 50.0], 15) + np.linspace(0, 1, 30), "town": ["a", "b"] * 15})
    table.to_csv("t.csv", index=False)
    assert partita("train t.csv --model k-means --set n_clusters=2 -o m.partita").status == 0
    groups = csv(partita("predict m.partita t.csv").out)["prediction"]
    assert metrics.adjusted_rand_score(groups, table["town"]) == 1
    assert json.loads(partita("evaluate m.partita t.csv --json").out)["silhouette"] > 0.9


def test_a_model_from_python_works_too(partita):
    table = pd.DataFrame({"a": [1.0, 2, 3, 5], "b": [0.0, 1, 0, 4], "y": [2.0, 5, 6, 14]})
    ml.save(ml.LinearRegression().fit(table[["b", "a"]], table["y"]), "m.partita")
    table.to_csv("t.csv", index=False)
    np.testing.assert_allclose(
        csv(partita("predict m.partita t.csv").out).astype(float)["prediction"], table["y"]
    )
    assert "give --label" in partita("evaluate m.partita t.csv").err
    assert json.loads(partita("evaluate m.partita t.csv -l y --json").out)["r2"] == pytest.approx(1)
    assert "features: b, a" in partita("describe m.partita").out


def test_describe_gives_the_figures_of_pandas(files, partita):
    columns = {own["name"]: own for own in json.loads(partita("describe past.csv --json").out)["columns"]}
    bill, expected = columns["bill"], PAST["bill"].agg(["min", "median", "max", "mean", "std"])
    assert [bill[key] for key in expected.index] == pytest.approx(list(expected))
    assert (bill["gaps"], bill["distinct"]) == (PAST["bill"].isna().sum(), PAST["bill"].nunique())
    assert columns["plan"]["commonest"] == PAST["plan"].value_counts().to_dict()
    assert columns["joined"]["min"] == str(pd.to_datetime(PAST["joined"], dayfirst=True).min().date())
    assert partita("describe past.csv").out.startswith("300 rows, 11 columns\ncolumn")
    assert partita("describe -", stdin="a,b\n").out.startswith("0 rows, 2 columns")
    assert "label: left\nclasses: no, yes" in partita("describe m.partita").out


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("train past.csv -l Lefft -o o", 1, "did you mean 'left'?"),
        ("train past.csv -o o", 2, "--label"),
        ("train past.csv -l left", 2, "-o/--output"),
        ("train past.csv -l left -o o -m forrest", 2, "choose forest, boosting"),
        ("train past.csv -l left -o o --set max_dept=3", 2, "did you mean 'max_depth'?"),
        ("train past.csv -l left -o o --set max_depth=deep", 2, "'max_depth' parameter"),
        ("train past.csv -l left -o o --ignore prize", 1, "did you mean 'price'?"),
        ("train past.csv -l left -o o --type plan=number", 1, "'basic' is not a number"),
        ("train past.csv -l price -o o -m bayes", 2, "bayes cannot do regression"),
        ("train past.csv -l shop -o o", 1, "one value in every row"),
        ("train past.csv -l spare -o o", 1, "has no values"),
        ("train past.csv -l left -o o --memory lots", 2, "memory must be a size"),
        ("train past.csv -l left -o o --sep ''", 1, "--sep must be"),
        ("train past.csv -l left -o ./past.csv", 2, "which is an input"),
        ("train past.csv -l left -o new.csv", 2, "which is not a model"),
        ("train past.csv -l left -o new.csv/m.partita", 1, "is not a folder"),
        ("train absent.csv -l left -o o", 1, "cannot read absent.csv"),
        ("predict m.partita new.csv -o new.csv", 2, "which is an input"),
        ("predict m.partita 'n*.csv' -o new.csv", 2, "which is an input"),
        ("predict m.partita past.csv new.csv -o new.csv", 2, "which is an input"),
        ("predict m.partita new.csv -o m.partita", 2, "CSV or Parquet"),
        ("predict m.partita new.csv -o .", 2, "is a folder"),
        ("predict new.csv m.partita", 2, "name the model first"),
        ("predict past.csv new.csv", 1, "not a saved model"),
        ("predict m.partita lacks.csv", 1, "no column 'bill'; did you mean 'Bill'?"),
        (
            "predict m.partita wrong.csv -o past.csv",
            1,
            "column 'bill', row 80 of the data: 'lots' is not a number",
        ),
        ("predict m.partita new.csv lacks.csv", 1, "partita: lacks.csv"),
        ("evaluate m.partita new.csv -l quit", 1, "no column 'quit'"),
        ("trian past.csv", 2, "did you mean 'train'?"),
    ],
)
def test_a_mistake_is_one_message_and_changes_no_file(line, status, message, files, partita):
    NEW.rename(columns={"bill": "Bill"}).to_csv("lacks.csv", index=False)
    NEW.assign(bill=[*NEW["bill"][1:], "lots"]).to_csv("wrong.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = partita(line)
    assert (run.status, run.out) == (status, "")
    assert message in run.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_readers_advice_names_the_commands_options():
    advice = """'sep=x' is wrong; set dec=","; set header=FALSE, skip=2 or sep=; see naStrings"""
    ours = """'sep=x' is wrong; set --decimal ","; set --no-header, --skip 2 or --sep; see --missing"""
    assert respelt(advice) == ours


@pytest.mark.parametrize("command", ["train", "predict", "evaluate", "describe", "check"])
def test_help_is_short_and_has_examples(command, partita):
    run = partita(f"{command} --help")
    assert (run.status, f"examples:\n  partita {command} " in run.out) == (0, True)
    assert len(run.out.splitlines()) < 45
    assert partita(f"help {command}") == run


def test_important_words_are_named_by_their_column(files, partita):
    partita("train past.csv -l left --ignore price -m tree --holdout 0 -o m.partita")
    important = json.loads(partita("describe m.partita --json").out)["important"]
    assert any(name.startswith("note: ") for name in important)
    assert "bill" in important
    assert "train with --ignore" in partita("export m.partita -o m.onnx").err
