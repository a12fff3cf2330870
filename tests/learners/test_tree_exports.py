"""ONNX Runtime and XGBoost give the answers of `predict`, from raw inputs, for every kind of input that trees learn."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit
from support import left_out, save
from xgboost_library import xgboost_predictions

TASKS = ["binary", "multiclass", "regression", "poisson"]
UNKNOWN_CODE = 1
PLAIN = ["--param", "plain=true"]


def named(prefix, numbers):
    return np.char.add(prefix, numbers.astype(str)).astype(object)


def labels_for(task, effect, rng):
    if task == "binary":
        return (rng.random(len(effect)) < expit(2 * effect)).astype(int)
    if task == "poisson":
        return rng.poisson(5 * np.exp(effect / 2))
    noisy = effect + 0.3 * rng.normal(size=len(effect))
    return 1000 + 50 * noisy if task == "regression" else named("class", np.digitize(noisy, [-1, 1]))


def sales(task, parts, rows=6000, seed=0, shops=12):
    """A table whose label adds up the effects of `parts`, each of which calls for another kind of input."""
    truth, rng = np.random.default_rng(99), np.random.default_rng(seed)
    shop, item, floor = rng.integers(0, shops, rows), rng.integers(0, 25, rows), rng.integers(-3, 12, rows)
    user, x = rng.integers(0, 50 * shops, rows), rng.normal(size=rows)
    city = rng.choice(np.array(["Oslo", "Lima", "Pisa", None]), rows)
    tags = rng.integers(0, 60, (8, rows))
    effects = {
        "statistic": ({"user": named("u", user)}, truth.normal(size=5000)[user] * (1 + np.sign(x))),
        "cross": ({"shop": named("s", shop), "item": named("i", item)}, truth.normal(size=(100, 25))[shop, item]),
        "number cross": ({"shop": named("s", shop), "floor": floor * 1.0}, truth.normal(size=(100, 15))[shop, floor]),
        "linear start": (
            {f"tag{i}": named("t", column) for i, column in enumerate(tags)},
            np.take_along_axis(truth.normal(size=(8, 60)), tags, 1).sum(axis=0) / 2,
        ),
    }
    frame = pd.DataFrame({"x": np.where((x > 0.5) & (rng.random(rows) < 0.3), np.nan, x), "city": city})
    effect = np.sin(2 * x) + (city == "Lima")
    for part in parts:
        frame, effect = frame.assign(**effects[part][0]), effect + effects[part][1]
    return frame.assign(y=labels_for(task, effect, rng))


def with_odd_cells(frame):
    """Gives each column gaps, and values that no training row has."""
    frame, rng = frame.drop(columns="y"), np.random.default_rng(2)
    for name in frame:
        odd = [np.nan, 1e7, 2.5, -0.5, 40] if frame[name].dtype == float else [None, "unseen"]
        if frame[name].dtype == float and name != "at":  # No time is this far off.
            odd += [np.inf, -1e12]
        frame.loc[rng.choice(len(frame), 20 * len(odd), replace=False), name] = odd * 20
    return frame


def train(hr, frame, task, *options):
    loss = ["--loss", task] if task == "poisson" else []
    return hr.train(save(frame, "t.parquet"), "--model", "trees", *loss, *options)


def check_onnx(hr, frame):
    exported = hr.json("export", "model.hrm", "--format", "onnx", "-o", "m.onnx")
    feed = {
        name: frame[[name]].to_numpy() if frame[name].dtype == float else frame[[name]].fillna("").to_numpy(object)
        for name in exported["inputs"]
    }
    got = onnxruntime.InferenceSession("m.onnx").run(exported["outputs"], feed)
    wanted = hr.predict(save(frame, "asked.parquet"))
    np.testing.assert_allclose(got[-1][:, 0], wanted.iloc[:, -1], rtol=1e-5, atol=1e-5)
    if len(got) > 1:
        assert list(map(str, got[0][:, 0])) == list(map(str, wanted.prediction))


def check_xgboost(hr, frame):
    """Returns the inputs that the exported trees split on."""
    # XGBoost takes no infinite numbers.
    frame = frame.replace(np.inf, 1e20)
    exported = hr.json("export", "model.hrm", "--format", "xgboost", "-o", "m.json")
    learner = json.loads(Path("m.json").read_text())["learner"]
    cells = frame.copy()
    if "at_hour" in exported["inputs"]:
        cells["at_hour"] = (frame["at"] // 3600 % 24).astype("Int64").astype("string")
    coded = {
        name: cells[name].map(codes).fillna(UNKNOWN_CODE).mask(cells[name].isna())
        for name, codes in json.loads(learner["attributes"]["categories"]).items()
    }
    rows = np.ascontiguousarray(frame.assign(**coded)[exported["inputs"]], "float32")
    wanted = hr.predict(save(frame, "asked.parquet")).iloc[:, -1]
    np.testing.assert_allclose(xgboost_predictions("m.json", rows).max(axis=1), wanted, rtol=2e-5, atol=1e-5)
    trees = learner["gradient_booster"]["model"]["trees"]
    return {exported["inputs"][index] for tree in trees for index in tree["split_indices"]}


def test_onnx_holds_the_statistics_of_a_large_category(hr):
    size = train(hr, sales("binary", ["statistic"]), "binary", *PLAIN)["model"]["size"]
    # Without a linear start, a category of over 256 values counts only through its statistics.
    assert "linear start" not in size and hr.json("inspect", "model.hrm")["importance"]["user"] > 0.3
    check_onnx(hr, with_odd_cells(sales("binary", ["statistic"], 2000, seed=1)))


@pytest.mark.parametrize("part", ["cross", "number cross"])
def test_onnx_holds_a_cross(hr, part):
    result = train(hr, sales("regression", [part]), "regression")
    # Nothing was reinterpreted, so the floor is a number and not a category.
    assert "combination" in result["model"]["size"] and not result["reinterpreted"]
    check_onnx(hr, with_odd_cells(sales("regression", [part], 2000, seed=1)))


@pytest.mark.parametrize("task", TASKS)
def test_onnx_holds_a_linear_start_with_crosses_before_and_after_updates(hr, task):
    parts = ["linear start", "statistic", "cross", "number cross"]
    size = train(hr, sales(task, parts), task, "--param", "rounds=15,depth=4")["model"]["size"]
    assert "combination" in size and "a linear start" in size
    asked = with_odd_cells(sales(task, parts, 2000, seed=1, shops=20))
    check_onnx(hr, asked)
    for shops in (15, 18):
        new = save(sales(task, parts, 2000, seed=shops, shops=shops), "new.parquet")
        hr.json("train", new, "--init", "model.hrm", "--param", "rounds=5", "--split", 0)
        assert f"{shops} known values" in hr.run("inspect", "model.hrm").stdout
        check_onnx(hr, asked)


@pytest.mark.parametrize("task", TASKS)
def test_xgboost_holds_plain_trees_with_statistics_before_and_after_an_update(hr, task):
    parts = ["statistic", "cross"]
    train(hr, sales(task, parts), task, "--param", "plain=true,rounds=20")
    asked = with_odd_cells(sales(task, parts, 2000, seed=1, shops=20))
    assert check_xgboost(hr, asked) == set(asked.columns)
    hr.json("train", save(sales(task, parts, 2000, seed=2, shops=16), "new.parquet"), "--init", "model.hrm")
    assert "16 known values" in hr.run("inspect", "model.hrm").stdout
    check_xgboost(hr, asked)


def with_unix_times(frame):
    """The seconds of one day, of which a 32-bit number tells apart only every 128th."""
    second = np.random.default_rng(3).integers(0, 86_400, len(frame))
    return frame.assign(at=1_700_000_000.0 + second, y=frame.y + 100 * np.sin(second / 5000))


def with_large_amounts(frame):
    extra = np.random.default_rng(3).uniform(0, 5000, len(frame))
    return frame.assign(meter=3e8 + extra, y=frame.y + 100 * np.sin(extra / 300))


def with_words(frame):
    return frame.assign(note=[["dear", "fine"] if y > 1000 else ["cheap", "fine"] for y in frame.y])


def with_hashed_users(frame):
    return frame.assign(user=named("u", np.random.default_rng(3).integers(0, 6000, len(frame))))


@pytest.mark.parametrize(
    ("parts", "change", "reason", "dropped"),
    [
        (["cross"], None, "crosses of categories|linear model", set()),
        (["linear start"], None, "linear model", set()),
        ([], with_unix_times, '"at" that XGBoost', set()),
        ([], with_large_amounts, '"meter" that XGBoost', set()),
        ([], with_words, '"note" only by hashes', {"note"}),
        ([], with_hashed_users, '"user" only by hashes', {"user"}),
    ],
    ids=["cross", "linear start", "unix times", "large amounts", "words", "hashed category"],
)
def test_what_xgboost_cannot_hold_is_refused_with_a_remedy_that_works(hr, parts, change, reason, dropped):
    frame = sales("regression", parts, 12_000)
    frame = change(frame) if change else frame
    train(hr, frame, "regression", "--param", "rounds=20")
    message = hr.fails(2, "export", "model.hrm", "--format", "xgboost", "-o", "m.json")
    assert re.search(reason, message) and not Path("m.json").exists()
    assert left_out(train(hr, frame, "regression", "--param", "rounds=20", *PLAIN)) == dropped
    kept = frame.drop(columns=list(dropped))
    assert check_xgboost(hr, with_odd_cells(kept)) >= set(kept.columns.drop("y"))
    assert "--param plain=true" in message


@pytest.mark.parametrize("change", [with_unix_times, with_large_amounts])
def test_onnx_takes_numbers_that_32_bits_cannot_hold(hr, change):
    frame = change(sales("regression", []))
    train(hr, frame, "regression", "--param", "rounds=20")
    check_onnx(hr, with_odd_cells(frame))
