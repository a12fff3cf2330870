"""XGBoost's own answers for an exported model, through its C library."""

import ctypes
import json

import numpy as np
from support import ROOT

PREDICTIONS, CONTRIBUTIONS = 0, 2


def xgboost_predictions(path, rows):
    """An array by row and output."""
    return _ask(path, rows, PREDICTIONS)


def xgboost_contributions(path, rows):
    """What `pred_contribs` gives: an array by row, output and input, with the base after the inputs."""
    return _ask(path, rows, CONTRIBUTIONS)


def _ask(path, rows, kind):
    library = ctypes.CDLL(ROOT / ".conda/lib/libxgboost.so")
    library.XGBGetLastError.restype = ctypes.c_char_p

    def call(name, *arguments):
        assert getattr(library, name)(*arguments) == 0, library.XGBGetLastError()

    def text(value):
        return json.dumps(value).encode()

    rows = np.ascontiguousarray(rows, "float32")
    booster, matrix, dimensions = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64()
    shape, values = ctypes.POINTER(ctypes.c_uint64)(), ctypes.POINTER(ctypes.c_float)()
    settings = {"type": kind, "training": False, "iteration_begin": 0, "iteration_end": 0, "strict_shape": True}
    call("XGBoosterCreate", None, ctypes.c_uint64(0), ctypes.byref(booster))
    call("XGBoosterLoadModel", booster, path.encode())
    call("XGBoosterSetParam", booster, b"nthread", b"1")
    reading = {"missing": np.nan, "nthread": 1}
    call("XGDMatrixCreateFromDense", text(rows.__array_interface__), text(reading), ctypes.byref(matrix))
    call(
        "XGBoosterPredictFromDMatrix", booster, matrix, text(settings), *map(ctypes.byref, (shape, dimensions, values))
    )
    answers = np.ctypeslib.as_array(values, shape[: dimensions.value]).copy()
    call("XGDMatrixFree", matrix)
    call("XGBoosterFree", booster)
    return answers


def xgboost_rows(path, frame):
    """A table's columns in the order of the model's inputs, with codes for the categories that it knows."""
    with open(path) as file:
        learner = json.load(file)["learner"]
    coded = {name: frame[name].map(codes) for name, codes in json.loads(learner["attributes"]["categories"]).items()}
    return frame.assign(**coded)[learner["feature_names"]].astype("float32")
