"""A fitted model as an ONNX graph. A family's converters are in its module, and `registry` finds them."""

from partita.ml.exporting import cleaning, densities, ensembles, linear, preparation, trees  # noqa: F401
from partita.ml.exporting.export import to_onnx

__all__ = ["to_onnx"]
