"""Files of every format version still load, and give the results that they gave when they were written."""

import json
import subprocess
import sys
from inspect import signature
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import issparse
from sklearn.base import clone

from partita.ml import load
from partita.ml.saving.archive import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_an_old_file_gives_its_old_results(version):
    models = load(FIXTURES / f"format-{version}.partita")
    document = json.loads((FIXTURES / f"format-{version}.json").read_text())
    assert models.keys() == document["models"].keys() >= {"Pipeline"}
    for name, own in document["models"].items():
        for method, expected in own["results"].items():
            actual = getattr(models[name], method)(document["inputs"][own["input"]])
            actual = (actual.toarray() if issparse(actual) else actual)[:: document["step"]]
            if actual.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, atol=1e-9, err_msg=f"{name}.{method}")
            else:
                assert actual.tolist() == expected, f"{name}.{method}"


@pytest.mark.parametrize("name", ["Pipeline", "ColumnTransformer"])
def test_a_subclass_of_scikit_learns_has_the_parameters_of_its_old_files(name):
    """A release of scikit-learn could add one, and the loaded model could then not be cloned."""
    model = load(FIXTURES / "format-1.partita")[name]
    assert set(signature(type(model)).parameters) <= vars(model).keys()
    clone(model)._validate_params()


def test_loading_needs_no_engine_and_unpickles_nothing_of_the_file():
    program = f"""
import sys, traceback
sys.modules.update(pyspark=None, dask=None, distributed=None)
from partita.ml import load
for_kernels = lambda: any("kernel_cache" in own.f_code.co_filename for own, _ in traceback.walk_stack(None))
sys.addaudithook(lambda event, details: event == "pickle.find_class" and not for_kernels() and print(details))
print(type(load({str(FIXTURES / "format-1.partita")!r})["Pipeline"]).__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "Pipeline\n"
