"""Scalers, imputers and encoders."""

import numpy as np
from comparing import Comparison, Cost, features, regression, scaled, spark, spark_frame
from sklearn import compose, impute, linear_model, pipeline, preprocessing

from partita import Dataset, ml

ROWS = scaled(1_000_000)


def numbers():
    return features(ROWS)


def with_gaps(rows=ROWS):
    X = features(rows)
    X[np.random.default_rng(3).random(X.shape) < 0.05] = np.nan
    return X


def words(rows=ROWS):
    import pandas as pd

    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            f"of_{count}": np.array([f"word {word}" for word in range(count)])[rng.integers(count, size=rows)]
            for count in (3, 10, 30, 100)
        }
    )


def messy(rows=ROWS):
    table = words(rows).assign(**{f"x{place}": own for place, own in enumerate(with_gaps(rows).T[:6])})
    noise = np.random.default_rng(4).normal(size=rows)
    return table, table.x0.fillna(0).to_numpy() + (table.of_3 == "word 1").to_numpy() + noise


def table_model(lines, groups, imputers, scalers, models):
    filled = lines.make_pipeline(imputers.SimpleImputer(), scalers.StandardScaler())
    encoder = scalers.OneHotEncoder(handle_unknown="ignore")
    columns = groups.make_column_transformer((encoder, slice(0, 4)), remainder=filled)
    return lines.make_pipeline(columns, models.Ridge())


def our_model():
    return table_model(*[ml] * 5)


def their_model():
    return table_model(pipeline, compose, impute, preprocessing, linear_model)


def error_of(attribute, truth):
    """The largest relative error of a fitted attribute."""
    return lambda X, fitted: float(np.abs(getattr(fitted, attribute) / truth(X) - 1).max())


def beside(work, make, name, method, quality, target=None, **params):
    theirs = getattr(impute if name == "SimpleImputer" else preprocessing, name)
    return Comparison(
        work,
        make,
        lambda X: getattr(getattr(ml, name)(**params), method)(X),
        {"scikit-learn": lambda X: getattr(theirs(**params), method)(X)},
        quality,
        target,
        tolerance=1e-9,
    )


def beside_mllib(engine, target):
    def prepare():
        X = numbers()
        data = Dataset.from_arrays(X, engine=spark() if engine == "Spark" else None)
        return X.std(axis=0), data, spark_frame(X, np.zeros(len(X)))

    def theirs(given):
        from pyspark.ml.feature import StandardScaler

        model = StandardScaler(inputCol="features", outputCol="scaled", withMean=True).fit(given[2])
        return model.std.toArray() * np.sqrt(1 - 1 / ROWS)

    return Comparison(
        f"StandardScaler, fit, {ROWS:,} x 20, ours on {engine}",
        prepare,
        lambda given: ml.StandardScaler().fit(given[1]).scale_,
        {"MLlib": theirs},
        lambda given, scale: float(np.abs(scale / given[0] - 1).max()),
        target,
        tolerance=1e-9,
        on_spark=True,
    )


SIZE = f"{ROWS:,} x 20"
COMPARISONS = [
    beside(
        f"StandardScaler, fit, {SIZE}",
        numbers,
        "StandardScaler",
        "fit",
        error_of("var_", lambda X: X.var(axis=0)),
        4,
    ),
    beside(
        f"StandardScaler, fit_transform, {SIZE}",
        numbers,
        "StandardScaler",
        "fit_transform",
        lambda X, result: float(np.abs(result.std(axis=0) - 1).max()),
        4,
    ),
    beside(
        f"MinMaxScaler, fit_transform, {SIZE}",
        numbers,
        "MinMaxScaler",
        "fit_transform",
        lambda X, result: float(np.abs(np.ptp(result, axis=0) - 1).max()),
    ),
    beside(
        f"RobustScaler, fit, {SIZE}",
        numbers,
        "RobustScaler",
        "fit",
        error_of("center_", lambda X: np.median(X, axis=0)),
    ),
    beside(
        f"SimpleImputer, median, fit_transform, {SIZE}",
        with_gaps,
        "SimpleImputer",
        "fit_transform",
        lambda X, result: float(np.abs(np.median(result, axis=0) - np.nanmedian(X, axis=0)).max()),
        strategy="median",
    ),
    beside(
        f"OneHotEncoder, fit_transform, {ROWS:,} x 4 words",
        words,
        "OneHotEncoder",
        "fit_transform",
        lambda X, result: float(result.indices.mean()),
    ),
    Comparison(
        f"Pipeline of imputer, scaler, encoder and ridge, fit, {ROWS:,} x 10",
        messy,
        lambda given: our_model().fit(*given),
        {"scikit-learn": lambda given: their_model().fit(*given)},
        lambda given, model: model.score(*given),
        None,
        higher_is_better=True,
    ),
    beside_mllib("threads", 10),
    beside_mllib("Spark", 2),
]


def cost(name, training="np", make=features, why="", **params):
    theirs = getattr(impute if name == "SimpleImputer" else preprocessing, name)
    return Cost(
        getattr(ml, name)(**params),
        training,
        "p",
        lambda rows: (make(rows),),
        why_it_grows=why,
        small_peer=theirs(**params),
    )


COSTS = [
    *map(cost, ["StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer", "Binarizer"]),
    cost("SimpleImputer", make=with_gaps),
    cost("SimpleImputer", make=with_gaps, strategy="median"),
    cost("SimpleImputer", make=with_gaps, why="with the distinct values, here all", strategy="most_frequent"),
    cost("OneHotEncoder", make=words),
    cost("OrdinalEncoder", make=words),
    Cost(ml.TableCleaner(), "np", "p", messy),
    Cost(
        ml.make_pipeline(ml.StandardScaler(), ml.Ridge()),
        "its steps'",
        "its steps'",
        regression,
        small_peer=pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge()),
    ),
    Cost(
        ml.make_column_transformer((ml.OneHotEncoder(), slice(0, 4)), remainder=ml.SimpleImputer()),
        "its parts'",
        "its parts'",
        messy,
        small_peer=compose.make_column_transformer(
            (preprocessing.OneHotEncoder(), slice(0, 4)), remainder=impute.SimpleImputer()
        ),
    ),
]
