"""Run TensorFlow models without TensorFlow.

>>> model = thalweg.load("saved_model")
>>> outputs = model(image=x)
"""

import importlib
from typing import TYPE_CHECKING

from thalweg import errors
from thalweg._computing import Value, Variable, constant
from thalweg._model import Model, Node, Signature, TensorSpec, configure, load, trace
from thalweg._native import VERSION as __version__
from thalweg._training import SGD, Adam, GradientTape, cond, custom_gradient, function, while_loop
from thalweg._values import Ragged, Sparse

__all__ = ["Model", "Node", "Ragged", "Signature", "Sparse", "TensorSpec", "__version__", "errors", "load"]
__all__ += ["SGD", "Adam", "GradientTape", "Value", "Variable"]
__all__ += ["cond", "configure", "constant", "custom_gradient", "function", "trace", "while_loop"]

if TYPE_CHECKING:
    from thalweg import ops as ops
    from thalweg._score import score as score
    from thalweg._verify import verify as verify
else:

    def __getattr__(name: str) -> object:
        # These import more than a call needs, and score needs pyarrow.
        if name == "ops":
            return importlib.import_module("thalweg.ops")
        if name in ("score", "verify"):
            return getattr(importlib.import_module(f"thalweg._{name}"), name)
        raise AttributeError(f"module 'thalweg' has no attribute {name!r}")
