import contextlib

import numpy as np
import pandas as pd
import pytest
from serving import RESERVED, SANITIZED_BIN, Server
from support import PROGRAM, Headrace, save, table

KINDS = {
    "linear": ["--target", "y", "--drop", "size,amount"],
    "other": ["--target", "y", "--drop", "size,amount", "--param", "l2=1"],
    "trees": ["--target", "size", "--drop", "y,amount", "--model", "trees", "--param", "rounds=20"],
    "mlp": ["--target", "amount", "--drop", "y,size", "--model", "mlp", "--epochs", "2"],
    "kmeans": ["--drop", "y,size,amount,city", "--model", "kmeans", "--param", "k=3"],
    "pca": ["--drop", "y,size,amount,city", "--model", "pca", "--param", "components=2"],
}


class Models:
    """A folder with a model of each kind, some new rows, and what `predict` says of them."""

    def __init__(self, folder):
        hr = Headrace(folder)
        frame = table()
        frame = frame.assign(size=np.select([frame.x < -0.5, frame.x < 0.5], ["small", 'mid "é"'], "large"))
        data = save(frame.assign(amount=3 * frame.x + frame["count"]), folder / "rows.parquet")
        self.rows = table(300, seed=1).drop(columns="y")
        self.rows.loc[::7, "city"] = None
        self.rows.loc[1::7, "city"] = "never seen"
        self.rows_file = save(self.rows, folder / "new.parquet")
        self.folder = folder / "models"
        self.folder.mkdir()
        self.expected = {}
        for name, options in KINDS.items():
            hr.json("train", data, *options, "-o", self[name])
            hr.json("predict", self[name], self.rows_file, "-o", folder / "scores.parquet")
            self.expected[name] = pd.read_parquet(folder / "scores.parquet")

    def __getitem__(self, name):
        return self.folder / f"{name}.hrm"


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    return Models(tmp_path_factory.mktemp("served"))


@pytest.fixture(scope="session")
def server(models, tmp_path_factory):
    """Of all the models, for tests that change nothing."""
    started = Server(Headrace(tmp_path_factory.mktemp("server")), models.folder)
    yield started
    started.stop()


@pytest.fixture(scope="session")
def budget(models, tmp_path_factory):
    """Turns MiB into a value for --memory, with as much more as the sanitizers take at the start."""
    extra = 0
    if SANITIZED_BIN:
        hr = Headrace(tmp_path_factory.mktemp("overhead"))
        sanitized, usual = (Server(hr, models["pca"], **options) for options in ({}, {"executable": PROGRAM}))
        extra = round((sanitized.metrics()[RESERVED] - usual.metrics()[RESERVED]) / 2**20)
        sanitized.stop()
        usual.stop()
    return lambda mib: f"{mib + extra}MiB"


@pytest.fixture
def serve(hr):
    """Starts servers, which must all end cleanly."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, **options):
            started = Server(hr, *arguments, **options)
            stack.callback(started.stop)
            return started

        yield start
