import sys
from importlib import import_module

import pytest

from partita import Dataset, MLContext, PartitaError, mllearn


@pytest.mark.parametrize(
    ("package", "importer", "use", "extra"),
    [
        ("pyspark", "partita.engines.spark", lambda: MLContext("spark"), "spark"),
        ("distributed", "partita.engines.dask", lambda: MLContext("dask"), "dask"),
        ("pyspark", "partita.mllearn.stages", lambda: mllearn.SparkStage, "spark"),
        ("s3fs", "s3fs", lambda: Dataset.read("s3://bucket/rows.csv"), "s3"),
    ],
    ids=["spark", "dask", "stages", "s3"],
)
def test_a_missing_extra_names_its_install_command(monkeypatch, package, importer, use, extra):
    for name in [name for name in sys.modules if name == importer or name.startswith(f"{package}.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(import_module("fsspec.registry")._registry, "s3", raising=False)
    with pytest.raises(
        PartitaError, match=rf'needs the package {package}: run `pip install "\.\[{extra}\]"`'
    ):
        use()
