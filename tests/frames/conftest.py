import pytest

from partita import MLContext, dml


@pytest.fixture
def run():
    """Run a script and give its outputs: matrices as arrays, and frames as pandas frames."""

    def run(text, outputs, **inputs):
        names = outputs.split()
        results = MLContext().execute(dml(text).input(**inputs).output(*names))
        values = [_plain(results.get(name)) for name in names]
        return values[0] if len(values) == 1 else values

    return run


@pytest.fixture
def cells():
    """A pandas frame's rows, with None for what is missing."""
    return lambda frame: frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def _plain(value):
    if hasattr(value, "toNumPy"):
        return value.toNumPy()
    return value.toPandas() if hasattr(value, "toPandas") else value
