import numpy as np
import pandas as pd
import pytest
from serving import Server
from support import Headrace, save, table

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
    assert started.stop() == 0, started.log


@pytest.fixture
def serve(hr):
    """Starts servers, which must all end cleanly."""
    servers = []

    def start(*arguments, **options):
        servers.append(Server(hr, *arguments, **options))
        return servers[-1]

    yield start
    assert [server.stop() for server in servers] == [0] * len(servers), [server.log for server in servers]
