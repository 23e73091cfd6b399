"""Run the DML of SystemML's linear regression notebook unedited, and its mllearn example; check the results.

usage: python .ci/notebook.py NOTEBOOK_TEXT FOLDER [--engine spark|dask]

FOLDER holds Apache's LinearRegDS.dml, at any depth. With spark, the context is the notebook's own:
MLContext(sc), on a SparkContext.
"""

import argparse
import contextlib
import io
import math
import re
import sys
from pathlib import Path

from sklearn.datasets import load_diabetes

from partita import MLContext, dml, dmlFromResource
from partita.mllearn import LinearRegression

SLOPE, BIAS = 938.23786125, 152.91886183
REGULARISED_BIAS = 152.91886229  # LinearRegDS.dml has a small penalty by default


def spark_context() -> object:
    from partita.engines.spark_local import start_local

    return start_local()


def sql_context(engine: object) -> object:
    """What the notebook hands to mllearn, if there is a SparkContext."""
    if engine is None or isinstance(engine, str):
        return None
    from pyspark.sql import SQLContext

    return SQLContext(engine)


def main(notebook: str, folder: str, engine: object = None) -> int:
    text = Path(notebook).read_text(encoding="utf-8")
    hello, product, *solvers = re.findall(r'(?:dml\(|script = )"""(.*?)"""', text, re.DOTALL)
    diabetes = load_diabetes()
    data = {"X": diabetes.data[:-20, None, 2], "y": diabetes.target[:-20, None]}
    ml, failures = MLContext(engine), []

    def check(what: str, got: float | str, right: bool) -> None:
        print(f"{'ok  ' if right else 'FAIL'} {what}: {got}")
        failures.extend([] if right else [what])

    greeting = ml.execute(dml(hello).output("s")).get("s")
    check("hello", greeting, greeting == "Hello World!")

    # A row's sum has mean 250 and variance 1000 * (1/6 - 1/16), and s adds the squares of these sums.
    expected = 1e5 * (250**2 + 1000 * (1 / 6 - 1 / 16))
    s = ml.execute(dml(product).input("$nr", 1e5).output("s")).get("s")
    check("Example 1", s, math.isclose(s, expected, rel_tol=2e-3))

    for name, script in zip(("direct solve", "gradient descent", "conjugate gradient"), solvers, strict=True):
        w, bias = ml.execute(dml(script).input(**data).output("w").output("bias")).get("w", "bias")
        slope = w.toNumPy().item()
        right = abs(slope - SLOPE) < 1e-8 and abs(bias - BIAS) < 1e-8
        check(f"Example 2, {name}", f"w = {slope:.8f}, bias = {bias:.8f}", right)

    file = next(Path(folder).rglob("LinearRegDS.dml"), None)
    if file is None:
        sys.exit(f"there is no LinearRegDS.dml under {folder}")
    program = dmlFromResource(str(file)).input(**data).input("$icpt", 1.0).output("beta_out")
    with contextlib.redirect_stdout(io.StringIO()):
        bias = ml.execute(program).get("beta_out").toNumPy()[1, 0]
    check("Example 3", f"bias = {bias:.8f}", abs(bias - REGULARISED_BIAS) < 1e-8)

    regression = LinearRegression(sql_context(engine)).fit(data["X"], data["y"])
    unseen = diabetes.data[-20:, None, 2]
    predictions = regression.predict(unseen)
    error = abs(predictions - (SLOPE * unseen + BIAS)).max()
    right = repr(regression) == "lr" and predictions.shape == (20, 1) and error < 1e-7
    check("Example 4", f"{regression} predicts {predictions[0, 0]:.8f}, ...", right)
    return bool(failures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("notebook")
    parser.add_argument("folder")
    parser.add_argument("--engine", choices=["threads", "spark", "dask"])
    given = parser.parse_args()
    sys.exit(main(given.notebook, given.folder, spark_context() if given.engine == "spark" else given.engine))
