"""Trees, the network, k-means and PCA, and the options that all learners share. See also test_contract.py."""

import json
import re
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from support import fault, save, save_parts, table, warnings, with_users

LEARNERS = {
    "linear": ["--target", "y", "--epochs", 2],
    "trees": ["--target", "y", "--model", "trees", "--param", "subsample=0.8,rate=0.5"],
    "mlp": ["--target", "y", "--model", "mlp", "--param", "hidden=16,8", "--epochs", 2],
    "kmeans": ["--model", "kmeans", "--param", "k=5", "--epochs", 3],
    "pca": ["--model", "pca"],
}


def standardised(frame):
    return ((frame - frame.mean()) / frame.std(ddof=0)).fillna(0).to_numpy()


@pytest.mark.parametrize("model", ["trees", "mlp"])
@pytest.mark.parametrize("name", ["adult", "flights_delay", "diamonds", "penguins", "letter"])
def test_defaults_match_an_in_memory_fit(hr, shared, name, model):
    spec = json.loads((shared / "references.json").read_text())[name]
    options = ["--test", shared / spec["test"], "--drop", ",".join(spec["drop"]), "--model", model, "--threads", 1]
    score = hr.train(shared / spec["train"], *options, target=spec["target"])["metrics"][spec["metric"]]
    if spec["metric"] == "rmse":
        assert score <= spec[model] * 1.03
    else:
        assert (
            score
            >= spec[model] - {"auc": 0.005, "accuracy": 2.01 / 86 if name == "penguins" else 0.015}[spec["metric"]]
        )


def test_subsampled_trees_resume_to_the_same_model(hr):
    data = save_parts(with_users(table(200_000), 50_000), "data", 3)
    command = ["train", data, *LEARNERS["trees"], "--threads", 1, "-o", hr.folder / "m.hrm"]
    whole = hr.json(*command)
    command += ["--checkpoint-every", 0, "--resume"]
    assert hr.run(*command, env=fault("kill", 2, "rename", hr.folder / "m.hrm")).returncode == -signal.SIGKILL
    resumed = hr.json(*command, "--checkpoint-every", "1h")
    assert "no_checkpoint" not in warnings(resumed) and resumed["model"] == whole["model"]


@pytest.mark.parametrize("model", ["trees", "mlp"])
def test_interactions_words_and_many_categories_are_learned(hr, model):
    rng = np.random.default_rng(0)
    rows = 20_000
    x, shop, good = rng.normal(size=rows), rng.integers(0, 300, rows), rng.random(rows) < 0.5
    frame = pd.DataFrame(
        {"x": x, "shop": np.char.add("s", shop.astype(str)), "note": np.where(good, "a fine day", "a poor day")}
    )
    save(frame.assign(y=((x > 0.3) ^ good) | (shop % 5 == 0)), "t.csv")
    assert hr.train("t.csv", "--model", model, "--types", "note=text")["metrics"]["accuracy"] > 0.98


@pytest.mark.parametrize(
    "options", [[], ["--param", "depth=11"], ["--weight", "w", "--param", "subsample=0.5"]], ids=str
)
def test_trees_learn_from_more_rows_than_the_budget_could_hold(hr, options):
    rng = np.random.default_rng(0)
    x = rng.random((8_000_000, 3), dtype="float32")
    save_parts(pd.DataFrame(x, columns=list("abw")).assign(y=x[:, 0] * x[:, 1] > rng.random(len(x))), "data", 4)
    command = ["train", "data", "--target", "y", "--model", "trees", "--param", "rounds=2", "--split", 0, *options]
    assert hr.peak_mib(*command, "--memory", "160MiB") < 160
    assert hr.json("inspect", "model.hrm")["data"]["rows"] == len(x) and not list(hr.cache.glob(".headrace-work-*"))


def test_a_network_is_sized_before_it_starts(hr):
    save(with_users(table(30_000), 20_000), "t.parquet")
    command = [
        "train",
        "t.parquet",
        "--target",
        "y",
        "--model",
        "mlp",
        "--param",
        "hidden=2048x1024",
        "--epochs",
        1,
        "--sample",
        0.05,
    ]
    memory = re.search(r"--memory (\d+)MiB", hr.fails(4, *command, "--memory", "120MiB")).group(1)
    assert hr.peak_mib(*command, "--memory", f"{memory}MiB") < int(memory)


def test_bf16_is_close_to_fp32_and_divergence_is_never_saved(hr):
    save(table(60_000), "t.parquet")
    low, high = (
        hr.train("t.parquet", "--model", "mlp", "--epochs", 1, "--param", f"precision={name}")
        for name in ("bf16", "fp32")
    )
    assert low["model"]["digest"] != high["model"]["digest"]
    assert low["metrics"]["log_loss"] == pytest.approx(high["metrics"]["log_loss"], abs=0.001)
    earlier = Path("model.hrm").read_bytes()
    for rate in (1e4, 1e12):
        assert "diverged" in hr.fails(
            3, "train", "t.parquet", "--target", "y", "--model", "mlp", "--param", f"rate={rate}"
        )
    assert Path("model.hrm").read_bytes() == earlier


@pytest.mark.parametrize(("rows", "columns"), [(30_000, 12), (700, 1100)])
def test_pca_matches_the_svd(hr, rows, columns):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 6)) * [9, 7, 5, 4, 3, 2] @ rng.normal(size=(6, columns)) + rng.normal(
        size=(rows, columns)
    )
    frame = pd.DataFrame(values * rng.uniform(0.01, 100, columns) + rng.uniform(0, 50, columns)).add_prefix("c")
    frame["c0"] = np.exp(frame.c0 / frame.c0.std() * 2)
    frame.loc[::9, "c1"] = np.nan
    save_parts(frame.assign(name="a"), "data", 2)
    result = hr.json("train", "data", "--model", "pca", "--param", "components=4", "--split", 0)
    left, singular, _ = np.linalg.svd(standardised(frame), full_matrices=False)
    np.testing.assert_allclose(
        result["metrics"]["explained_variance_ratio"], (singular**2 / (singular**2).sum())[:4], atol=1e-5
    )
    got = hr.predict("data")
    assert list(got.columns) == ["pc1", "pc2", "pc3", "pc4"] and (result["passes"] == 2) == (columns < 1024)
    wanted = (left * singular)[:, :4]
    np.testing.assert_allclose(got * np.sign((got * wanted).sum()), wanted, atol=1e-4 * np.abs(wanted).max())


@pytest.mark.parametrize("kind", ["blobs", "sorted", "tails"])
def test_kmeans_comes_within_two_percent_of_scikit_learn(hr, kind):
    values, blob = make_blobs(3000 if kind == "blobs" else 120_000, n_features=6, centers=12, random_state=1)
    values = {
        "blobs": values,
        "sorted": values[np.argsort(blob)],
        "tails": np.exp(np.random.default_rng(0).normal(size=values.shape) * 1.3),
    }[kind]
    frame = pd.DataFrame(values).add_prefix("c")
    save_parts(frame, "data", 4)
    inertia = hr.json("train", "data", "--model", "kmeans", "--param", "k=12", "--split", 0)["metrics"]["inertia"]
    assert inertia <= 1.02 * KMeans(12, n_init=3, random_state=0).fit(standardised(frame)).inertia_
    got = hr.predict("data")
    points = pd.DataFrame(standardised(frame))
    assert got.cluster.nunique() == 12 and (got.distance**2).sum() == pytest.approx(inertia, rel=1e-5)
    assert ((points - points.groupby(got.cluster).transform("mean")) ** 2).sum(axis=None) == pytest.approx(
        inertia, rel=1e-3
    )


def test_no_cluster_is_empty(hr):
    save(pd.DataFrame({"x": [0] * 50_000 + [1, 2, 3, 1000]}), "t.csv")
    assert hr.json("train", "t.csv", "--model", "kmeans", "--param", "k=5", "--split", 0)["metrics"][
        "cluster_sizes"
    ] == [50_000, 1, 1, 1, 1]
    assert "fewer than 6" in hr.fails(3, "train", "t.csv", "--model", "kmeans", "--param", "k=6", "--split", 0)


def rare(rows=60_000, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return pd.DataFrame(x, columns=list("abc")).assign(
        y=(rng.random(rows) < 1 / (1 + np.exp(5.5 - 2 * x[:, 0] - x[:, 1]))).astype(int)
    )


@pytest.mark.parametrize("balance", ["weights", "resample"])
@pytest.mark.parametrize("model", ["linear", "trees", "mlp"])
def test_balanced_probabilities_are_corrected_back(hr, model, balance):
    frame = rare()
    save(frame, "t.parquet")
    options = ["--model", model]
    plain = hr.train("t.parquet", *options)
    result = hr.train("t.parquet", *options, "--balance", balance)
    assert (
        result["rows"] == plain["rows"]
        and result["baseline"] == plain["baseline"]
        and result["model"] != plain["model"]
    )
    assert ("sampled_rows" in result) == (balance == "resample")
    assert hr.predict("t.parquet", "--rows", "test").probability.mean() == pytest.approx(frame.y.mean(), rel=0.3)
    assert result["metrics"]["auc"] > 0.9


@pytest.mark.parametrize("model", ["linear", "trees", "mlp", "auto"])
def test_row_weights_count(hr, model):
    frame = table(8000)
    save(frame.assign(w=np.where(frame.y == 1, 4.0, 1.0)), "t.csv")
    hr.train("t.csv", "--model", model, "--weight", "w")
    weights = np.where(frame.y == 1, 4, 1)
    assert np.average(hr.predict("t.csv").probability, weights=weights) == pytest.approx(
        np.average(frame.y, weights=weights), abs=0.02
    )


def test_a_threshold_is_chosen_on_validation_rows_and_stored(hr):
    save(table(60_000), "t.parquet")
    fresh = table(30_000, seed=1)
    save(fresh, "fresh.parquet")
    measures = {
        "precision=0.9": (precision_score, 0.9),
        "recall=80%": (recall_score, 0.8),
        "top=5%": (lambda _, called: called.mean(), 0.05),
    }
    for goal, (measure, wanted) in measures.items():
        result = hr.train("t.parquet", "--threshold", goal, "--balance", "weights")
        got = hr.predict("fresh.parquet")
        assert list(got.prediction) == list((got.probability >= result["threshold"]).astype(int))
        assert measure(fresh.y, got.prediction) == pytest.approx(wanted, abs=0.02)
    assert hr.train("t.parquet", "--threshold", 0.1)["threshold"] == hr.json("inspect", "model.hrm")["threshold"] == 0.1
    tested = [
        hr.train("t.parquet", "--test", name, "--threshold", "f1")["threshold"]
        for name in ("fresh.parquet", save(table(seed=5), "o.csv"))
    ]
    assert tested[0] == tested[1]


def test_twenty_daily_updates_match_one_pass(hr):
    frame = with_users(table(420_000), 100_000)
    save(frame[400_000:], "test.parquet")
    days = sorted(save_parts(frame[:400_000], "days", 20).iterdir())
    once = hr.train("days", "--test", "test.parquet", "--epochs", 1)["metrics"]["log_loss"]
    hr.train(days[0], "--split", 0, "--epochs", 1)
    for day in days[1:]:
        result = hr.json("train", day, "--init", "model.hrm", "--test", "test.parquet")
    assert result["updates"] == 19 and result["metrics"]["log_loss"] < once + 0.002
    assert hr.json("inspect", "model.hrm")["data"]["rows"] == 400_000


@pytest.mark.parametrize("model", ["linear", "trees", "mlp"])
def test_an_update_keeps_the_transforms_and_learns_from_new_rows(hr, model):
    save(table(20_000), "old.csv")
    new = table(20_000, seed=1)
    new.loc[:4000, ["city", "y"]] = ["Pisa", 1]
    save(new, "new.csv")
    hr.train("old.csv", "--model", model, "--epochs", 5, "-o", "old.hrm")
    result = hr.json("train", "new.csv", "--init", "old.hrm")
    assert result["model"]["kind"] == model and "new_categories" not in warnings(result)
    before, after = (hr.predict("new.csv", model=name).probability for name in ("old.hrm", "model.hrm"))
    assert after[:4000].mean() > before[:4000].mean() + 0.2
    assert roc_auc_score(new.y[4001:], after[4001:]) > roc_auc_score(new.y[4001:], before[4001:]) - 0.01
    transforms = [
        {f["name"]: f["transform"] for f in hr.json("inspect", name)["features"]} for name in ("old.hrm", "model.hrm")
    ]
    assert transforms[1] == transforms[0] | {"city": "5 known values"}
    assert "rows_seen_before" in warnings(hr.json("train", "old.csv", "--init", "old.hrm"))
    save(new.assign(y=new.y * 2), "other.csv")
    assert "without --init" in hr.fails(3, "train", "other.csv", "--init", "old.hrm")


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_growing_the_tables_for_an_update_moves_no_prediction(hr, model):
    save(with_users(table(40_000), 500_000), "old.parquet")
    new = with_users(table(40_000, seed=1), 500_000, seed=1)
    save(new.assign(city=new.city.mask(new.x > 1, "Pisa" + new["count"].astype(str))), "new.parquet")
    first = hr.train("old.parquet", "--model", model, "--epochs", 1, "-o", "old.hrm", target="count")
    for start in ("old.hrm", "model.hrm"):
        grown = hr.json("train", "new.parquet", "--init", start, "--param", "rate=1e-6")
    assert "hashed into" in str(hr.json("inspect", "model.hrm")) and grown["model"]["size"] != first["model"]["size"]
    np.testing.assert_allclose(hr.predict("new.parquet"), hr.predict("new.parquet", model="old.hrm"), atol=0.01)


@pytest.mark.parametrize("rows", [30, 300, 1000])
def test_a_small_update_does_not_harm_trees(hr, rows):
    save(table(20_000), "old.csv")
    save(table(rows, seed=1), "new.csv")
    options = ["--test", save(table(20_000, seed=2), "test.csv")]
    before = hr.train("old.csv", "--model", "trees", *options)["metrics"]["log_loss"]
    assert hr.json("train", "new.csv", "--init", "model.hrm", *options)["metrics"]["log_loss"] < before + 0.01


def test_a_thin_category_of_noise_does_not_ruin_trees(hr):
    frame = table(9000).assign(noise=np.char.add("n", np.random.default_rng(1).integers(0, 500, 9000).astype(str)))
    options = [save(frame[:4500], "t.csv"), "--test", save(frame[4500:], "test.csv"), "--model", "trees"]
    assert hr.train(*options)["metrics"]["auc"] > hr.train(*options, "--drop", "noise")["metrics"]["auc"] - 0.015


def test_the_network_learns_as_well_from_libsvm(hr):
    x = np.random.default_rng(0).normal(size=(10_000, 20)).round(3)
    labels = ((x**2).sum(axis=1) > 19).astype(int)
    lines = (
        " ".join([str(label), *(f"{i + 1}:{value}" for i, value in enumerate(row))])
        for label, row in zip(labels, x, strict=True)
    )
    Path("t.svm").write_text("\n".join(lines))
    assert hr.train("t.svm", "--model", "mlp", target=None)["metrics"]["auc"] > 0.95


def test_kmeans_updates_move_each_centre_by_the_new_rows_share(hr):
    for name, shift in (("old", 0), ("new", 1)):
        save(pd.DataFrame({"x": np.r_[np.linspace(-1, 1, 3000), np.linspace(99, 101, 1000)] + shift}), f"{name}.csv")
    hr.json("train", "old.csv", "--model", "kmeans", "--param", "k=2", "--split", 0)
    hr.json("train", "new.csv", "--init", "model.hrm", "--split", 0)
    assert [centre["x"] for centre in hr.json("inspect", "model.hrm")["centres"]] == pytest.approx(
        [0.5, 100.5], abs=0.03
    )
    hr.json("train", "old.csv", "--model", "pca")
    assert "cannot continue" in hr.fails(2, "train", "new.csv", "--init", "model.hrm")


@pytest.mark.parametrize(
    ("options", "best"),
    [
        (["--epochs", 1, "--param", "l2=10,1e-5,1"], "l2=1e-5"),
        (["--model", "mlp", "--epochs", 1, "--param", "rate=1e12,1,1e-5"], "rate=1"),
        (["--model", "trees", "--param", "rate=1e-4,0.3,rounds=10"], "rate=0.3,rounds=10"),
    ],
)
def test_a_search_chooses_on_validation_rows(hr, options, best):
    frame = table(20_000)
    save(frame, "t.csv")
    save(frame[:500].assign(y=1 - frame.y), "flipped.csv")
    result = hr.train("t.csv", *options, "--test", "flipped.csv")
    assert [candidate["chosen"] for candidate in result["search"]].index(True) == 1
    assert result["model"]["digest"] == hr.digest("t.csv", *options[:-1], best, "--split", 0)
    assert result["passes"] == 2 or "trees" in options


def test_a_search_gives_the_same_result_in_any_budget(hr):
    save(with_users(table(30_000), 20_000), "t.parquet")
    options = [
        "--model",
        "mlp",
        "--epochs",
        1,
        "--sample",
        0.03,
        "--param",
        "hidden=1500x1024/1500x1000/1400x1024",
        "--threads",
        1,
    ]
    roomy, tight = (hr.train("t.parquet", *options, "--memory", size) for size in ("2GiB", "256MiB"))
    assert (roomy["search"], roomy["model"]) == (tight["search"], tight["model"]) and roomy["passes"] < tight["passes"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--model", "kmeans", "--target", "y"], "--drop y"),
        (["--model", "kmeans", "--param", "k=2,3"], "no score to choose"),
        (["--model", "pca", "--param", "components=9"], "only 4 columns"),
        (["--model", "trees", "--target", "y", "--param", "dept=3"], 'Did you mean "depth"'),
        (["--model", "trees", "--target", "y", "--param", "learning_rate=0.1"], 'Did you mean "rate"'),
        (["--model", "mlp", "--target", "y", "--param", "precision=fp8"], "bf16"),
        (["--model", "kmeans", "--loss", "squared"], "kmeans has no target"),
        (["--target", "y", "--task", "binary", "--loss", "squared"], "for a regression"),
        (["--target", "x", "--balance", "weights"], "regression"),
        (["--target", "city", "--threshold", 0.2], "binary"),
        (["--target", "y", "--threshold", "accuracy=1"], "precision=0.9"),
    ],
)
def test_a_wrong_call_is_explained(hr, options, words):
    save(table(), "t.csv")
    assert words in hr.fails(2, "train", "t.csv", *options)


@pytest.mark.parametrize("labels", [["ant", "bee", "cat"], [3, 20, 100]])
def test_declared_classes_may_first_appear_in_an_update(hr, labels):
    frame = table(6000)
    frame["y"] = np.array(labels)[np.digitize(frame.x, [-0.5, 0.5])]
    first = hr.train(save(frame[frame.y == labels[1]], "first.csv"), "--classes", ",".join(map(str, labels)))
    assert (first["task"], first["classes"]) == ("multiclass", [str(label) for label in labels])
    assert hr.train(save(frame, "all.csv"), "--init", "model.hrm", "--epochs", 5)["metrics"]["accuracy"] > 0.8
    assert "no number" in hr.fails(2, "train", "all.csv", "--target", "count", "--classes", "many")


def test_pca_does_not_take_the_label_of_a_libsvm_file_for_a_feature(hr):
    Path("rows.svm").write_text("".join(f"{row % 2} 1:{row} 2:{row % 7}\n" for row in range(200)))
    assert "no column to learn from" in hr.fails(3, "train", "rows.svm", "--model", "pca")


def test_a_parameter_of_another_learner_suggests_that_learner(hr):
    hr.default_model = None
    assert "Pass --model trees" in hr.fails(2, "train", save(table(), "t.csv"), "--target", "y", "--param", "depth=4")
