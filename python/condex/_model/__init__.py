"""The fitted model and what it answers. Only the export to ONNX needs more than NumPy."""

from condex._model.model import Model, load

__all__ = ["Model", "load"]
