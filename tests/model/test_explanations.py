"""predict --explain, against the margin, XGBoost's contributions and the definition of Shapley values."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from serving import Server, assert_same
from support import ROOT, save, save_parts
from xgboost_library import xgboost_contributions, xgboost_rows

import headrace

LEARNERS = ["linear", "trees", "mlp", "auto"]
BRIEFLY = {"linear": [], "trees": ["--param", "rounds=20,depth=5"], "mlp": ["--epochs", 8], "auto": []}
FIXTURES = ROOT / "tests/fixtures"


def named(prefix, numbers):
    return np.char.add(prefix, numbers.astype(str))


def orders(task="regression", rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x", "gappy", "noise"])
    frame["city"] = rng.choice(np.array(["Oslo", "Lima", "Pisa", "Bern", None]), rows)
    effect = frame.x * (1 + (frame.city == "Oslo")) + (frame.city == "Lima") + 0.7 * frame.gappy
    frame["gappy"] = frame.gappy.mask(rng.random(rows) < 0.2)
    noisy = effect + 0.3 * rng.normal(size=rows)
    if task == "exposure":
        years = rng.uniform(0.5, 3, rows)
        return frame.assign(years=years, y=rng.poisson(years * np.exp(effect / 2)))
    if task == "ranking":
        return frame.assign(query=np.arange(rows) // 10, y=np.digitize(noisy, [0, 1]))
    labels = {
        "binary": (rng.random(rows) < expit(effect)).astype(int),
        "multiclass": named("c", np.digitize(noisy, [-0.5, 0.7])),
        "floor": noisy.clip(0),
    }
    return frame.assign(y=labels.get(task, 3 * noisy + 2))


def contributions(got):
    return got.filter(regex="^contribution_").rename(columns=lambda name: name.removeprefix("contribution_"))


def explained(hr, data="t.parquet", *options, **model):
    return contributions(hr.predict(data, "--explain", *options, **model))


MARGINS = {
    "regression": ([], lambda got, _: got.prediction),
    "floor": ([], lambda got, _: got.prediction),
    "binary": ([], lambda got, _: logit(got.probability)),
    "exposure": (["--exposure", "years"], lambda got, frame: np.log(got.prediction / frame.years)),
    "quantile": (["--loss", "quantile:0.45,0.5,0.55"], lambda got, _: got.prediction),
    "ranking": (["--task", "ranking", "--group", "query"], lambda got, _: got.score),
}


@pytest.mark.parametrize(
    ("model", "task"),
    [("trees", task) for task in MARGINS]
    + [("linear", "floor"), ("linear", "ranking"), ("mlp", "exposure"), ("mlp", "quantile"), ("auto", "binary")],
)
def test_contributions_add_up_to_the_margin(hr, model, task):
    frame, (options, margin) = orders(task, 1000), MARGINS[task]
    hr.train(save(frame, "t.parquet"), "--model", model, *BRIEFLY[model], *options)
    frame.loc[0, ["x", "gappy", "city"]] = [np.nan, np.nan, "unseen"]
    got = hr.predict(save(frame, "asked.parquet"), "--explain")
    parts = contributions(got)
    assert set(parts) == {"base", "x", "gappy", "noise", "city"} and parts.x.std() > 2 * parts.noise.std()
    np.testing.assert_allclose(parts.sum(axis=1), margin(got, frame), rtol=0, atol=1e-4)
    plain = hr.predict("asked.parquet")
    pd.testing.assert_frame_equal(got[list(plain)], plain, check_exact=True)


def test_a_linear_contribution_is_the_coefficient_times_the_distance_from_the_mean(hr):
    frame = orders().dropna().reset_index(drop=True)
    hr.train(save(frame, "t.parquet"), "--split", 0, "--param", "l2=0")
    features = pd.get_dummies(frame.drop(columns="y"), drop_first=True, dtype=float)
    features -= features.mean()
    terms = features * np.linalg.lstsq(features, frame.y)[0]
    wanted = terms[["x", "gappy", "noise"]].assign(city=terms.filter(like="city").sum(axis=1), base=frame.y.mean())
    differences = explained(hr) - wanted
    # The means are those of a sample, so each column may be off by a constant.
    assert differences.std().max() < 2e-3 and differences.abs().max(axis=None) < 0.3


def exported_trees(hr, frame, params, *options):
    hr.train(save(frame, "t.parquet"), "--model", "trees", "--param", f"plain=true,{params}", *options)
    hr.json("export", "model.hrm", "--format", "xgboost", "-o", "m.json")
    return xgboost_rows("m.json", frame)


@pytest.mark.parametrize(
    ("task", "depth"), [("regression", 6), ("regression", 12), ("binary", 6), ("multiclass", 6), ("exposure", 6)]
)
def test_trees_give_the_contributions_of_xgboost(hr, task, depth):
    options = ["--exposure", "years"] if task == "exposure" else []
    rows = exported_trees(hr, orders(task, 3000), f"rounds=10,depth={depth},min_child_weight=1", *options)[:300]
    got = hr.predict("t.parquet", "--explain")[:300]
    classes = hr.json("inspect", "model.hrm").get("classes")
    outputs = got.prediction.map(classes.index) if task == "multiclass" else 0
    wanted = xgboost_contributions("m.json", rows)[np.arange(300), outputs]
    np.testing.assert_allclose(contributions(got)[[*rows, "base"]], wanted, rtol=0, atol=1e-4)


def expected_leaf(tree, row, known, node=0):
    """A split on a column that is not known goes both ways, by the shares of the training rows."""
    left, right, column = (tree[key][node] for key in ("left_children", "right_children", "split_indices"))
    if left < 0:
        return tree["split_conditions"][node]
    if column in known:
        goes_left = (
            tree["default_left"][node] if np.isnan(row[column]) else row[column] < tree["split_conditions"][node]
        )
        return expected_leaf(tree, row, known, left if goes_left else right)
    sides = [expected_leaf(tree, row, known, child) for child in (left, right)]
    weights = [tree["sum_hessian"][child] for child in (left, right)]
    return (sides[0] * weights[0] + sides[1] * weights[1]) / sum(weights)


def test_trees_give_each_column_its_mean_gain_over_all_orders_of_the_columns(hr):
    frame = orders().drop(columns="city")
    rows = exported_trees(hr, frame.assign(y=frame.y * np.sign(frame.noise + 0.5)), "rounds=3,depth=5,rate=0.5")[:40]
    trees = json.loads(Path("m.json").read_text())["learner"]["gradient_booster"]["model"]["trees"]
    wanted = np.zeros(rows.shape)
    for (index, row), order in itertools.product(enumerate(rows.to_numpy()), itertools.permutations(range(3))):
        values = [sum(expected_leaf(tree, row, order[:known]) for tree in trees) for known in range(4)]
        wanted[index, order] += np.diff(values) / 6
    np.testing.assert_allclose(explained(hr)[list(rows)][:40], wanted, rtol=0, atol=1e-4)


def with_tags(rows=6000):
    """A table for which trees take a linear start and a cross, and the true effect of each of its columns."""
    rng = np.random.default_rng(0)
    tags, (shop, item, idle) = rng.integers(0, 60, (8, rows)), rng.integers(0, 12, (3, rows))
    frame = pd.DataFrame({f"tag{i}": named("t", column) for i, column in enumerate(tags)})
    effects = pd.DataFrame(np.take_along_axis(rng.normal(size=(8, 60)), tags, 1).T, columns=frame.columns)
    frame = frame.assign(shop=named("s", shop), item=named("i", item), idle=named("n", idle))
    frame[["x", "noise"]] = rng.normal(size=(rows, 2))
    effects["x"] = frame.x
    return frame.assign(
        y=effects.sum(axis=1) + rng.normal(size=(12, 12))[shop, item] + rng.normal(0, 0.3, rows)
    ), effects


@pytest.mark.parametrize("model", ["trees", "mlp", "auto"])
def test_each_column_gets_its_own_effect_and_a_useless_one_gets_about_nothing(hr, model):
    frame, effects = with_tags()
    options = ["--param", "rounds=30,depth=4"] if model == "trees" else ["--epochs", 8]
    size = hr.train(save(frame, "t.parquet"), "--model", model, *options)["model"]["size"]
    assert model != "trees" or ("a linear start" in size and "combination" in size)
    got = hr.predict(save(frame[:1000], "asked.parquet"), "--explain")
    parts = contributions(got)
    np.testing.assert_allclose(parts.sum(axis=1), got.prediction, rtol=0, atol=1e-4)
    assert parts[["noise", "idle"]].abs().mean().max() < 0.1
    assert (parts[list(effects)] - effects[:1000]).std().max() < 0.35


@pytest.mark.parametrize("model", LEARNERS)
def test_threads_and_the_other_rows_of_a_batch_change_nothing(hr, model):
    frame = orders("multiclass", 1200)
    hr.train(save(frame, "t.parquet"), "--model", model, *BRIEFLY[model])
    whole = explained(hr, "t.parquet", "--threads", 1)
    pd.testing.assert_frame_equal(explained(hr, save_parts(frame, "parts", 7), "--threads", 4), whole, check_exact=True)
    for few in ([5], range(1000, 1131)):
        alone = explained(hr, save(frame.iloc[few], "few.parquet"))
        pd.testing.assert_frame_equal(alone, whole.iloc[few].reset_index(drop=True), check_exact=True)


def test_more_contributions_than_the_budget_holds_are_streamed(hr):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (400_000, 50), "int8")).add_prefix("x")
    hr.train(save(frame[:2000].assign(y=frame.x0 + rng.normal(size=400_000)), "t.parquet"))
    command = ["predict", "model.hrm", save(frame, "many.parquet"), "--explain", "-o", "out.parquet"]
    assert hr.peak_mib(*command, "--memory", "136MiB") < 136
    assert pd.read_parquet("out.parquet", columns=["contribution_x49"]).count().item() == 400_000


def test_a_column_named_base_does_not_take_the_place_of_the_base(hr):
    frame = orders().rename(columns={"x": "base", "noise": "base_"})
    hr.train(save(frame, "t.parquet"))
    parts = explained(hr)
    assert set(parts) == {"base", "base_", "base__", "gappy", "city"} and np.ptp(parts.base) < 1e-6
    assert parts.base__.corr(frame.base) > 0.999


def test_a_cluster_and_python_give_the_same_contributions(hr, cluster):
    frame = orders()
    hr.train(save_parts(frame, "data", 4), "--model", "trees", *BRIEFLY["trees"])
    wanted = explained(hr, "data")
    pd.testing.assert_frame_equal(explained(hr, "data", "--scheduler", cluster.address), wanted, check_exact=True)
    in_python = headrace.load("model.hrm").predict(frame, explain=True)
    np.testing.assert_array_equal(in_python["contribution_x"], wanted.x)


@pytest.mark.parametrize("learner", ["linear", "trees", "mlp"])
def test_a_released_model_can_be_explained(hr, learner):
    got = hr.predict(FIXTURES / "v1-rows.jsonl", "--explain", model=FIXTURES / f"v2-{learner}.hrm")
    parts = contributions(got)
    wanted = pd.read_csv(FIXTURES / "v2-predictions.csv")[learner]
    np.testing.assert_allclose(expit(parts.sum(axis=1)), wanted, atol=1e-5)
    assert np.ptp(parts.base) < 1e-6


def test_a_model_without_a_target_has_nothing_to_explain(hr):
    command = ["predict", FIXTURES / "v2-kmeans.hrm", FIXTURES / "v1-rows.jsonl", "-o", "out.csv", "--explain"]
    assert "needs a model with a target" in hr.fails(2, *command)


@pytest.mark.parametrize("model", ["trees", "mlp"])
def test_the_server_gives_the_contributions_and_bounds_of_predict(hr, model):
    frame = orders()
    hr.train(save(frame, "t.parquet"), "--model", model, *BRIEFLY[model])
    asked, options = frame.drop(columns="y")[:150], ["--explain", "--interval", 0.9]
    wanted = hr.predict(save(asked, "asked.parquet"), *options)
    assert {"lower", "upper", "contribution_city"} < set(wanted)
    server = Server(hr, "model.hrm", *options)
    try:
        assert_same(server.predict("model", asked), wanted)
        assert_same(server.infer("grpc", "model", asked), wanted)
    finally:
        server.stop()
