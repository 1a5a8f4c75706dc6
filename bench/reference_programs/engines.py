"""The two inference engines of the reference servers. Model files are in the working directory."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime
import sklearn
from numpy.typing import NDArray

Engine = Callable[[NDArray[Any]], NDArray[Any]]


def load_engine(name: str) -> Engine:
    """Returns a function from rows to posteriors: float64 for "sklearn", float32 for "onnx"."""
    if name == "sklearn":
        sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
        predict: Engine = pickle.loads(Path("model.pickle").read_bytes()).predict_proba
        return predict
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("model.onnx", settings)
    return lambda rows: session.run(["probabilities"], {"X": rows})[0]
