"""What only `auto` does. test_contract.py has what it shares with every learner."""

import json
import signal

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import metrics
from support import fault, reinterpreted, save, save_parts, table, warnings, with_users

import headrace

pytestmark = pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning")


@pytest.fixture(autouse=True)
def programs_own_default(hr):
    hr.default_model = None


def weights(result):
    return {candidate["kind"]: candidate["weight"] for candidate in result["candidates"]}


def steps_and_slopes(rows, seed=0):
    """Trees suit one part of the label, and a linear model the other."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 12)), columns=[f"x{i}" for i in range(12)])
    steps = 2 * np.sign(frame.x0 - 0.3) * np.sign(frame.x1 + 0.2)
    return frame.assign(y=steps + frame.iloc[:, 2:].sum(axis=1) + rng.normal(size=rows))


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ([], "auto"),
        (["--epochs", 1], "linear"),
        (["--param", "l2=0.1"], "linear"),
        (["--cross", "x:city"], "linear"),
        (["--effort", "quick", "--epochs", 1], "auto"),
    ],
)
def test_it_is_the_default_unless_an_option_describes_one_learner(hr, options, kind):
    assert hr.train(save(table(300), "t.csv"), *options)["model"]["kind"] == kind


def test_options_that_do_not_fit_are_refused(hr):
    command = ["train", save(table(300), "t.csv"), "--target", "y"]
    assert "--effort does not apply" in hr.fails(2, *command, "--model", "trees", "--effort", "best")
    assert "Name that learner with --model" in hr.fails(2, *command, "--model", "auto", "--param", "depth=3")
    hr.json(*command)
    assert "--effort does not apply" in hr.fails(2, *command, "--init", "model.hrm", "--effort", "best")
    assert "--model trees" in hr.fails(2, "export", "model.hrm", "--format", "xgboost", "-o", "m.json")


def test_the_blend_beats_each_learner_on_new_rows(hr):
    data, test = save(steps_and_slopes(4000), "t.parquet"), save(steps_and_slopes(20_000, seed=1), "test.parquet")
    alone = [hr.train(data, "--test", test, "--model", name)["metrics"]["rmse"] for name in ("linear", "trees", "mlp")]
    result = hr.train(data, "--test", test)
    assert result["metrics"]["rmse"] < 0.98 * min(alone)
    assert sum(weights(result).values()) == pytest.approx(1)
    assert result["blend"]["validation_loss"] < min(each["validation_loss"] for each in result["candidates"])
    # A candidate that had learned its validation rows would show a loss far below that on new rows.
    assert result["blend"]["validation_loss"] == pytest.approx(result["metrics"]["rmse"], rel=0.15)


def test_a_candidate_that_adds_nothing_is_left_out_of_the_model(hr):
    frame = steps_and_slopes(15_000)[["x0", "x1"]]
    frame["y"] = np.floor(3 * frame.x0) % 2 * 4 + np.sign(frame.x1) + np.random.default_rng(5).normal(0, 0.1, 15_000)
    result = hr.train(save(frame, "t.parquet"), "--effort", "quick")
    assert weights(result) == {"trees": 1, "linear": 0} and "linear:" not in result["model"]["size"]
    summary = hr.run("train", "t.parquet", "--target", "y", "--effort", "quick", "--report", "r.html").stdout
    for text in (summary, (hr.folder / "r.html").read_text()):
        assert f"{result['candidates'][1]['validation_loss']:.4f}" in text and "left out" in text


def test_more_effort_tries_more(hr):
    data = save(table(600), "t.csv")
    quick, standard, best = (hr.train(data, "--effort", effort) for effort in ("quick", "standard", "best"))
    assert [len(result["candidates"]) for result in (quick, standard, best)] == [2, 3, 5]
    assert standard["model"] == hr.train(data)["model"]
    assert max(candidate["models"] for candidate in standard["candidates"]) > 1


def test_a_constraint_leaves_out_the_network_and_holds(hr):
    frame = steps_and_slopes(2000)
    result = hr.train(save(frame, "t.parquet"), "--monotone", "x0=+")
    assert set(weights(result)) == {"trees", "linear"}
    sweep = frame[:20].drop(columns="x0").merge(pd.DataFrame({"x0": np.linspace(-4, 4, 50)}), how="cross")
    assert (np.diff(hr.predict(save(sweep, "sweep.parquet")).prediction.to_numpy().reshape(20, 50)) >= 0).all()


def test_it_ranks(hr):
    frame = table(3000).assign(query=np.arange(3000) // 15)
    result = hr.train(save(frame, "t.parquet"), "--group", "query")
    assert weights(result) == {"trees": 1} and result["metrics"]["ndcg"] > result["baseline"]["ndcg"] + 0.2


LABELS = {
    "counts": ("poisson", lambda rng, mean: rng.poisson(mean)),
    "claims": ("tweedie", lambda rng, mean: rng.poisson(mean / 3) * rng.gamma(2, 100, len(mean))),
    "long tail": ("tweedie", lambda rng, mean: mean * rng.lognormal(3, 1, len(mean))),
    "ratings": ("squared", lambda rng, mean: np.clip(5 - rng.poisson(mean), 1, 5)),
    "heights": ("squared", lambda rng, mean: rng.normal(170 + np.log(mean), 8)),
    "profits": ("squared", lambda rng, mean: rng.poisson(mean) - 1),
}


@pytest.mark.parametrize("name", LABELS)
def test_the_loss_suits_the_labels_and_predicts_their_mean(hr, name):
    loss, draw = LABELS[name]
    frame = table(3000)
    frame["y"] = draw(np.random.default_rng(5), np.exp(0.7 * frame.x))
    command = [save(frame, "t.parquet"), "--task", "regression", "--effort", "quick"]
    result = hr.train(*command)
    assert result["loss"] == loss and ("y" in reinterpreted(result)) == (loss != "squared")
    assert hr.predict("t.parquet").prediction.mean() == pytest.approx(frame.y.mean(), abs=0.05 * frame.y.std())
    assert hr.train(*command, "--loss", "squared")["loss"] == "squared"


def test_a_skewed_total_of_its_columns_keeps_the_squared_error(hr):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.lognormal(0, 1.5, (3000, 2)), columns=["a", "b"])
    frame["y"] = 10 * frame.a + 5 * frame.b + rng.random(3000)
    result = hr.train(save(frame, "t.parquet"), "--effort", "quick")
    assert result["loss"] == "squared" and result["metrics"]["r2"] > 0.999


def test_a_test_label_changes_neither_the_loss_nor_the_model(hr):
    frame = table(1500).assign(id=range(1500))
    frame["y"] = np.random.default_rng(5).poisson(np.exp(frame.x))
    command = [save(frame, "t.parquet"), "--test-where", "id % 4 = 0", "--drop", "id", "--effort", "quick"]
    first = hr.train(*command)
    changed = frame.assign(y=frame.y.mask(frame.id % 8 == 0, -3))
    second = hr.train(save(changed, "t.parquet"), *command[1:])
    assert first["loss"] == "poisson" and second["model"] == first["model"]
    held = frame.id % 4 == 0
    labels, predictions = changed.y[held], hr.predict("t.parquet").prediction[held]
    wanted = {"rmse": metrics.root_mean_squared_error(labels, predictions)}
    wanted["deviance"] = metrics.mean_poisson_deviance(labels.clip(0), predictions)
    assert {name: second["metrics"][name] for name in wanted} == pytest.approx(wanted, rel=1e-4)
    assert hr.json("evaluate", "model.hrm", "t.parquet")["metrics"]["deviance"] > 0


def test_a_run_that_is_killed_in_any_fit_resumes_to_the_same_model(hr):
    command = ["train", save(table(300), "t.csv"), "--target", "y", "--threads", 1, "-o", hr.folder / "m.hrm"]
    whole = hr.json(*command)
    command += ["--checkpoint-every", 0, "--resume"]
    kills = 0
    while (done := hr.run(*command, "--json", env=fault("kill", 151, "rename", hr.folder / "m.hrm"))).returncode != 0:
        assert done.returncode == -signal.SIGKILL
        kills += 1
    resumed = json.loads(done.stdout)
    assert kills >= 3 and "no_checkpoint" not in warnings(resumed)
    assert (resumed["model"], resumed["candidates"]) == (whole["model"], whole["candidates"])


def test_threads_budget_and_a_cluster_s_workers_change_nothing(hr, cluster):
    data = save_parts(with_users(table(12_000), 6000), "data", 4)
    assert hr.digest(data, "--threads", 1) == hr.digest(data, "--threads", 3, "--memory", "192MiB", "--no-cache")
    on_two = hr.train(data, "--scheduler", cluster.address, "--effort", "quick")
    assert on_two["blend"]["rows"] > 800
    cluster.resize(1)
    assert hr.train(data, "--scheduler", cluster.address, "--effort", "quick")["model"] == on_two["model"]


def test_stand_ins_codes_and_times_are_exported_as_predict_reads_them(hr):
    rng = np.random.default_rng(5)
    frame = steps_and_slopes(3000).assign(shop_id=rng.integers(10**9, 10**9 + 40, 3000))
    frame["x2"] = frame.x2.mask(rng.random(3000) < 0.1, -999).mask(rng.random(3000) < 0.1)
    frame["y"] += frame.shop_id % 3 + 2 * (frame.x2 == -999)
    frame["born"] = pd.Timestamp("1980-01-01") + pd.to_timedelta(rng.integers(0, 9000, 3000), "D")
    result = hr.train(save(frame, "t.parquet"), "--split-random")
    assert weights(result)["trees"] > 0 and weights(result)["mlp"] > 0 and "x2" in reinterpreted(result)
    exported = hr.json("export", "model.hrm", "--format", "onnx", "-o", "m.onnx")
    numbers = frame.assign(born=(frame.born - pd.Timestamp("1970-01-01")).dt.total_seconds())
    feed = {name: numbers[[name]].to_numpy(float) for name in exported["inputs"]}
    got = onnxruntime.InferenceSession("m.onnx").run(["prediction"], feed)[0][:, 0]
    np.testing.assert_allclose(got, hr.predict("t.parquet").prediction, atol=1e-4)


def test_an_update_learns_new_categories_in_every_model(hr):
    hr.train(save(table(3000), "old.parquet"))
    new = table(6000, seed=1).replace({"city": {"Oslo": "Pisa"}})
    new.loc[new.city == "Pisa", "y"] = 1
    before = hr.predict(save(new, "new.parquet")).probability[new.city == "Pisa"].mean()
    hr.train("new.parquet", "--init", "model.hrm")
    assert before < 0.5 and hr.predict("new.parquet").probability[new.city == "Pisa"].mean() > 0.8


def test_an_update_moves_weight_to_the_model_that_has_learned_the_change(hr):
    old, new = steps_and_slopes(3000).assign(shop="old"), steps_and_slopes(6000, seed=1).assign(shop="old")
    old.loc[::2, "shop"], new.loc[::3, "shop"] = "older", "new"
    first = hr.train(save(old, "old.parquet"))
    updated = hr.train(save(new.assign(y=new.y + 8 * (new.shop == "new")), "new.parquet"), "--init", "model.hrm")
    assert updated["metrics"]["rmse"] < 1.4 * first["metrics"]["rmse"]
    assert min(candidate["weight"] for candidate in updated["candidates"]) > 0


def test_the_estimators_take_it():
    frame = table(600)
    rows, labels = frame.drop(columns="y"), frame.y
    classifier = headrace.Classifier("auto", effort="quick").fit(rows, labels)
    assert classifier.model_.kind == "auto" and classifier.partial_fit(rows, labels).score(rows, labels) > 0.75
    assert headrace.Regressor("auto").fit(rows, rows.x * 2).score(rows, rows.x * 2) > 0.95


@pytest.mark.parametrize("name", ["adult", "flights_delay", "diamonds", "penguins", "letter"])
def test_it_matches_the_best_in_memory_fit(hr, shared, name):
    spec = json.loads((shared / "references.json").read_text())[name]
    drop = ",".join(spec["drop"])
    result = hr.train(shared / spec["train"], "--test", shared / spec["test"], "--drop", drop, target=spec["target"])
    score, references = result["metrics"][spec["metric"]], [spec[model] for model in ("linear", "trees", "mlp")]
    if spec["metric"] == "rmse":
        assert score <= 1.01 * min(references)
    else:
        slack = {"auc": 0.005, "accuracy": 2 / 86 if name == "penguins" else 0.015}
        assert score >= max(references) - slack[spec["metric"]]
