"""--monotone holds exactly, on tables that want to break it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import save

LEARNERS = ["linear", "trees"]
BOTH = ["--monotone", "up=+,down=-"]
TASKS = {
    "squared": [],
    "binary": [],
    "ranking": ["--task", "ranking", "--group", "query"],
    **{loss: ["--loss", loss] for loss in ("absolute", "huber", "poisson", "gamma", "tweedie", "quantile:0.1,0.5,0.9")},
}
STEPS = np.linspace(-4, 4, 121)


def named(prefix, numbers):
    return np.char.add(prefix, numbers.astype(str))


def wavy(task="squared", rows=3000, seed=0):
    """`up` has a rising trend with dips that depend on the other columns, and `down` only goes the wrong way."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["up", "down", "free"])
    frame["city"] = rng.choice(["Oslo", "Lima", "Pisa"], rows)
    dips = np.sin(4 * frame.up) + np.where(frame.city == "Lima", -1.5, 0.5) * frame.up * (frame.free > 0)
    effect = 0.7 * frame.up + dips + 0.4 * frame.down + 0.7 * frame.free + 0.3 * rng.normal(size=rows)
    if task == "ranking":
        return frame.assign(query=np.arange(rows) // 10, y=np.digitize(effect, [0, 1, 2]))
    if task == "binary":
        return frame.assign(y=(rng.random(rows) < expit(2 * effect)).astype(int))
    return frame.assign(y=np.exp(effect / 3) if task in ("poisson", "gamma", "tweedie") else effect)


def sweep(hr, frame, column, values, rows=40):
    """The change of each output from one value to the next, as an array by row, step and output."""
    asked = frame[:rows].iloc[np.repeat(np.arange(rows), len(values))].assign(**{column: np.tile(values, rows)})
    got = hr.predict(save(asked, "sweep.parquet"))
    outputs = got[["probability"]] if "probability" in got else got
    return np.diff(outputs.to_numpy().reshape(rows, len(values), -1), axis=1)


def assert_monotone(hr, frame, values=STEPS):
    rises = sweep(hr, frame, "up", values)
    assert rises.min() >= 0 and sweep(hr, frame, "down", STEPS).max() <= 0
    # A model that ignored the column would be monotone too.
    assert rises.sum(axis=1).mean() > 0.1


@pytest.mark.parametrize("model", LEARNERS)
def test_the_table_breaks_both_directions_without_the_option(hr, model):
    frame = wavy()
    hr.train(save(frame, "t.parquet"), "--model", model)
    assert sweep(hr, frame, "down", STEPS).max() > 0.01
    assert model == "linear" or sweep(hr, frame, "up", STEPS).min() < -0.01


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("model", LEARNERS)
def test_a_sweep_never_moves_the_wrong_way_with_any_loss(hr, model, task):
    frame = wavy(task)
    frame = frame.assign(**{name: frame[name].mask(frame.index % 11 == i) for i, name in enumerate(frame.columns[:4])})
    options = ["--param", "rounds=25"] if model == "trees" else []
    result = hr.train(save(frame, "t.parquet"), "--model", model, *TASKS[task], *BOTH, *options)
    assert result["monotone"] == {"up": "+", "down": "-"}
    assert_monotone(hr, frame)


COLUMNS = {
    "heavy tail": lambda up: np.exp(3 * up),
    "two heavy tails": lambda up: np.sinh(3 * up),
    "few integers": lambda up: np.round(2 * up).astype(int),
    "many integers": lambda up: np.round(100 * up).astype(int) + 5000,
    "time": lambda up: pd.Timestamp("2024-01-01") + pd.to_timedelta(np.round(up * 1e7), "s"),
}


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("model", LEARNERS)
def test_a_column_of_any_kind_is_monotone_as_a_whole(hr, model, kind):
    """Its logarithm, its values as codes and the parts of its calendar could each go their own way."""
    frame, convert = wavy(), COLUMNS[kind]
    frame = frame.assign(up=convert(frame.up), y=frame.y - 6 * (frame.up > 2.2))
    options = ["--param", "rounds=25"] if model == "trees" else []
    hr.train(save(frame, "t.parquet"), "--model", model, "--split-random", *options, *BOTH)
    assert_monotone(hr, frame, convert(np.linspace(-5, 5, 301)))


@pytest.mark.parametrize("model", LEARNERS)
def test_a_stand_in_for_missing_values_is_a_number_like_any_other(hr, model):
    frame = wavy()
    frame["up"] += 10
    frame.loc[::10, ["up", "y"]] = [-999, 5]
    hr.train(save(frame, "t.parquet"), "--model", model, *BOTH)
    rises = sweep(hr, frame, "up", np.r_[-2000, -999, -998, 0, STEPS + 10])
    assert rises.min() >= 0 and sweep(hr, frame, "down", STEPS).max() <= 0


@pytest.mark.parametrize(
    "params", ["bins=1024,rounds=30", "depth=10,rounds=10,l1=1,l2=0", "subsample=0.5,colsample=0.5"]
)
def test_trees_are_monotone_with_any_settings(hr, params):
    frame = wavy(rows=5000)
    hr.train(save(frame, "t.parquet"), "--model", "trees", "--param", params, *BOTH)
    assert_monotone(hr, frame, np.linspace(-3, 3, 1200))


@pytest.mark.parametrize("options", [["--epochs", 2], ["--param", "l1=0.001"], ["--cross", "city:free"]], ids=str)
def test_a_linear_model_is_monotone_with_any_settings(hr, options):
    frame = wavy()
    hr.train(save(frame, "t.parquet"), "--model", "linear", *options, *BOTH)
    assert_monotone(hr, frame)


def test_trees_are_monotone_through_a_linear_start_statistics_and_crosses(hr):
    rng, frame = np.random.default_rng(1), wavy(rows=8000)
    shop, item, floor = rng.integers(0, 12, (3, 8000))
    user, tags = rng.integers(0, 600, 8000), rng.integers(0, 60, (8, 8000))
    frame = frame.assign(shop=named("s", shop), item=named("i", item), user=named("u", user), floor=floor)
    frame = frame.assign(**{f"tag{i}": named("t", column) for i, column in enumerate(tags)})
    frame["y"] += np.take_along_axis(rng.normal(size=(8, 60)), tags, 1).sum(axis=0) + rng.normal(size=600)[user]
    frame["y"] += 2 * rng.normal(size=(12, 12))[shop, item] + 2 * rng.normal(size=(12, 12))[shop, floor]
    options = ["--model", "trees", "--param", "rounds=30,depth=4", "--monotone", "up=+,down=-,floor=+"]
    size = hr.train(save(frame, "t.parquet"), *options)["model"]["size"]
    assert "combination" in size and "a linear start" in size
    assert_monotone(hr, frame)
    assert sweep(hr, frame, "floor", np.arange(-1, 14)).min() >= 0


@pytest.mark.parametrize("model", LEARNERS)
def test_a_table_of_several_windows_is_monotone(hr, model):
    frame = wavy(rows=160_000)
    options = ["--param", "rounds=12"] if model == "trees" else []
    hr.train(save(frame, "t.parquet"), "--model", model, "--split", 0, *options, *BOTH)
    assert_monotone(hr, frame)


@pytest.mark.parametrize("model", LEARNERS)
def test_an_update_keeps_the_directions(hr, model):
    hr.train(save(wavy(), "t.parquet"), "--model", model, *BOTH)
    new = wavy(seed=1)
    save(new.assign(y=new.y + 2 * new.down + 3 * new.free), "new.parquet")
    assert hr.json("train", "new.parquet", "--init", "model.hrm")["monotone"] == {"up": "+", "down": "-"}
    assert sweep(hr, new, "free", [-1.0, 1.0]).mean() > 3
    assert_monotone(hr, new)
    assert "keeps the model's" in hr.fails(2, "train", "new.parquet", "--init", "model.hrm", "--monotone", "up=-")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["up=rising"], "+ or -"),
        (["up=+,up=-"], "one direction"),
        (["upp=+"], '"up"'),
        (["city=+"], "neither numbers nor times"),
        (["up=+", "--drop", "up"], "not learned from"),
        (["up=+", "--model", "mlp"], "trees"),
        (["up=+", "--cross", "up:city"], "would not be monotone"),
    ],
    ids=str,
)
def test_a_direction_that_cannot_be_kept_is_refused(hr, options, words):
    assert words in hr.fails(2, "train", save(wavy(rows=300), "t.parquet"), "--target", "y", "--monotone", *options)


def test_many_classes_have_no_direction(hr):
    assert "many classes" in hr.fails(2, "train", save(wavy(rows=300), "t.parquet"), "--target", "city", *BOTH)
