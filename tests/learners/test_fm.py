"""The factorisation machine. test_contract.py has what it shares with the other learners."""

import json

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from support import SIMULATED_GPU, save, table, warnings


def test_it_predicts_pairs_of_categories_that_never_met_in_training(hr):
    rng = np.random.default_rng(0)
    tastes, traits = rng.normal(size=(2, 300, 3))
    user, item = np.divmod(rng.permutation(300 * 300)[:50_000], 300)
    chance = 1 / (1 + np.exp(-2 * (tastes[user] * traits[item]).sum(axis=1)))
    frame = pd.DataFrame({"user": [f"u{u}" for u in user], "item": [f"i{i}" for i in item]})
    frame["y"] = (rng.random(len(frame)) < chance).astype(int)
    save(frame[40_000:], "test.parquet")
    result = hr.train(save(frame[:40_000], "t.parquet"), "--model", "fm", "--test", "test.parquet")
    best, constant = log_loss(frame.y[40_000:], chance[40_000:]), result["baseline"]["log_loss"]
    assert constant - result["metrics"]["log_loss"] > 0.75 * (constant - best)


def test_it_beats_the_released_network_on_frappe(hr, shared):
    folder = shared / "tables/frappe"
    released = json.loads((shared / "tables/index.json").read_text())["frappe"]["released"]["score"]
    result = hr.train(folder / "train.parquet", "--model", "fm", "--test", folder / "test.parquet", target="label")
    assert result["metrics"]["log_loss"] < 0.85 * released


def test_it_says_that_it_stays_on_the_cpu(hr):
    result = hr.train(save(table(), "t.parquet"), "--model", "fm", "--device", "cuda", env=SIMULATED_GPU)
    assert "no GPU version" in warnings(result)["gpu_unused"]
    assert hr.json("plan", "t.parquet", "--target", "y", "--model", "fm")["least"]["gpu_bytes"] == 0
