"""--task ranking, against scikit-learn's NDCG."""

import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import ndcg_score
from support import fault, save, save_parts, warnings

RANKING = ["--task", "ranking", "--group", "query"]
LEARNERS = {"linear": ["--model", "linear"], "trees": ["--model", "trees", "--param", "rate=0.3,depth=3"]}


def searches(groups=300, size=12, seed=0):
    """The grades follow `fit` within a query. Across queries they go against it, so a regression learns the reverse."""
    rng = np.random.default_rng(seed)
    query = np.repeat(np.arange(groups), size)
    level, merit = rng.integers(0, 3, groups)[query], rng.normal(size=len(query))
    grade = np.digitize(merit + 0.3 * rng.normal(size=len(query)), [0.3, 1.2]) + level
    fit = merit - 2 * level
    return pd.DataFrame({"query": query + seed * groups, "fit": fit, "noise": rng.normal(size=len(query)), "y": grade})


def ndcg(frame, scores):
    """The mean over the queries that have a relevant row."""
    gains, scores = 2.0 ** frame.y.to_numpy() - 1, np.broadcast_to(scores, len(frame))
    lists = [rows for rows in frame.groupby("query").indices.values() if gains[rows].any()]
    # Last places without gain change nothing, and give all lists one length.
    padded = np.zeros((2, len(lists), 1 + max(map(len, lists))))
    padded[1] = scores.min() - 1
    for index, rows in enumerate(lists):
        padded[:, index, : len(rows)] = gains[rows], scores[rows]
    return ndcg_score(*padded, k=10)


def shuffled(frame):
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.mark.parametrize("model", LEARNERS)
def test_the_ndcg_is_scikit_learns_with_ties_and_with_groups_of_any_size(hr, model):
    test = shuffled(searches(100, 25, seed=1).sample(frac=0.5, random_state=1))
    test = test.assign(fit=test.fit.round(), noise=0.0, y=test.y.mask(test["query"] % 7 == 0, 0))
    test.loc[:9, "query"] = np.arange(-10, 0)
    test["side"] = np.where(test["query"] % 3 == 0, "left", "right")
    save(test, "test.parquet")
    result = hr.train(save(searches(), "t.parquet"), *RANKING, *LEARNERS[model], "--test", "test.parquet")
    got = hr.predict("test.parquet")
    assert list(got) == ["score"] and test.assign(score=got.score).duplicated(["query", "score"]).any()
    evaluated = hr.json("evaluate", "model.hrm", "test.parquet", "--by", "side")
    assert {part["value"] for part in evaluated["groups"]} == {"left", "right"}
    parts = [(part, test[test.side == part["value"]]) for part in evaluated["groups"]]
    for scores, rows in [(result, test), (evaluated, test), *parts]:
        assert scores["metrics"]["ndcg"] == pytest.approx(ndcg(rows, got.score[rows.index]), abs=1e-6)
        assert scores["baseline"]["ndcg"] == pytest.approx(ndcg(rows, 0.0), abs=1e-6)


@pytest.mark.parametrize("model", LEARNERS)
def test_groups_that_are_scattered_over_files_are_learned_as_well_as_sorted_ones(hr, model):
    frame, test = searches(600), searches(seed=1)
    options = [*RANKING, *LEARNERS[model], "--test", save(test, "test.parquet")]
    in_order = hr.train(save(frame, "sorted.parquet"), *options)["metrics"]["ndcg"]
    scattered = hr.train(save_parts(shuffled(frame), "parts", 6), *options)["metrics"]["ndcg"]
    assert scattered == pytest.approx(in_order, abs=0.01) and scattered > ndcg(test, test.fit) - 0.03


def test_a_group_stays_on_one_side_of_the_split(hr):
    frame = shuffled(searches()).assign(query=lambda rows: "q" + rows["query"].astype(str))
    result = hr.train(save_parts(frame, "parts", 3), *RANKING)
    training, test = (hr.predict("parts", "--rows", side, "--keep", "query,y") for side in ("train", "test"))
    assert result["split"] == {"by": "key", "column": "query"} and 400 < len(test) == result["rows"]["test"]
    assert len(training) + len(test) == len(frame) and not set(training["query"]) & set(test["query"])
    assert result["metrics"]["ndcg"] == pytest.approx(ndcg(test, test.score), abs=1e-6)


def test_a_libsvm_qid_is_the_group(hr):
    test = searches(100, seed=1)
    for name, frame in {"t.svm": searches(), "test.svm": test}.items():
        lines = (f"{row.y} qid:{row.query} 1:{row.fit:.5f} 2:{row.noise:.5f}\n" for row in frame.itertuples())
        Path(name).write_text("".join(lines))
    result = hr.json("train", "t.svm", "--task", "ranking", "--test", "test.svm")
    assert result["group"] == "qid" and result["metrics"]["ndcg"] > ndcg(test, test.fit) - 0.02
    assert result["metrics"]["ndcg"] == pytest.approx(ndcg(test, hr.predict("test.svm").score), abs=1e-6)


@pytest.mark.parametrize("model", LEARNERS)
def test_groups_of_over_4096_rows_are_learned_and_scored_whole(hr, model):
    frame, test = shuffled(searches(3, 5000)), shuffled(searches(2, 5000, seed=1))
    test["y"] += np.random.default_rng(0).integers(0, 2, len(test))
    result = hr.train(save(frame, "t.parquet"), *RANKING, *LEARNERS[model], "--test", save(test, "u.parquet"))
    assert result["metrics"]["ndcg"] == pytest.approx(ndcg(test, hr.predict("u.parquet").score), abs=1e-6)
    # An eighth of a group's rows have its highest grade.
    for _, rows in frame.assign(score=hr.predict("t.parquet").score).groupby("query"):
        assert (rows.nlargest(100, "score").y == rows.y.max()).mean() > 0.8


def test_groups_stay_whole_over_many_windows_within_the_budget(hr):
    frame, test = shuffled(searches(70_000, 4)), searches(seed=1)
    data = save_parts(frame, "parts", 5)
    options = [data, *RANKING, "--epochs", 1, "--test", save(test, "test.parquet")]
    assert hr.peak_mib("train", *options, "--target", "y", "--memory", "128MiB", "--threads", 2) < 128
    tight = hr.json("inspect", "model.hrm")
    assert tight["metrics"]["ndcg"] > ndcg(test, test.fit) - 0.005
    assert tight["model"]["digest"] == hr.digest(*options, "--memory", "2GiB", "--threads", 1)


def test_a_group_that_is_larger_than_a_window_is_dealt_again_with_the_groups_beside_it(hr):
    frame = pd.concat([searches(1, 140_000).assign(query=-1), searches(2000)])
    test = searches(seed=1)
    options = [*RANKING, "--epochs", 1, "--test", save(test, "test.parquet"), "--memory", "128MiB"]
    result = hr.train(save(shuffled(frame), "t.parquet"), *options)
    assert result["metrics"]["ndcg"] > ndcg(test, test.fit) - 0.005 and result["memory"]["peak_bytes"] < 128 << 20


@pytest.mark.parametrize("model", LEARNERS)
def test_threads_the_budget_the_cache_and_a_kill_change_no_bit(hr, model):
    options = [save_parts(shuffled(searches()), "parts", 3), *RANKING, *LEARNERS[model]]
    wanted = hr.digest(*options, "--threads", 1)
    assert hr.digest(*options, "--threads", 4) == hr.digest(*options, "--no-cache", "--memory", "128MiB") == wanted
    options += ["-o", hr.folder / "m.hrm", "--resume", "--checkpoint-every", 0]
    kill = fault("kill", 2, "rename", hr.folder / "m.hrm.checkpoint")
    assert hr.run("train", *options, "--target", "y", env=kill).returncode == -signal.SIGKILL
    resumed = hr.train(*options)
    assert resumed["model"]["digest"] == wanted and "no_checkpoint" not in warnings(resumed)


@pytest.mark.parametrize("model", LEARNERS)
def test_a_cluster_ranks_scattered_groups_as_one_machine_does(hr, cluster, model):
    data = save_parts(shuffled(searches(600)), "parts", 4)
    alone = hr.train(data, *RANKING, *LEARNERS[model])["metrics"]["ndcg"]
    spread = hr.train(data, *RANKING, *LEARNERS[model], "--scheduler", cluster.address)["metrics"]["ndcg"]
    test = hr.predict(data, "--rows", "test", "--keep", "query,y")
    assert spread == pytest.approx(alone, abs=0.01) and spread == pytest.approx(ndcg(test, test.score), abs=1e-6)


def test_a_category_of_the_whole_group_does_not_give_away_the_labels_of_its_earlier_rows(hr):
    """One row of each query is relevant. A statistic of the earlier rows would tell that it is yet to come."""

    def clicks(seed):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame({"query": np.repeat(np.arange(1500), 6), "fit": rng.normal(size=9000)})
        appeal = (frame.fit + rng.gumbel(size=9000)).groupby(frame["query"])
        return frame.assign(user="u" + frame["query"].astype(str), y=(appeal.rank() == 6).astype(int))

    options = [save(clicks(0), "t.parquet"), *RANKING, "--model", "trees", "--test", save(clicks(1), "test.parquet")]
    without = hr.train(*options, "--drop", "user")["metrics"]["ndcg"]
    assert hr.train(*options, "--types", "user=string")["metrics"]["ndcg"] > without - 0.01
    assert hr.json("inspect", "model.hrm")["importance"]["user"] < 0.25


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([*RANKING, "--model", "mlp"], "trees"),
        ([*RANKING, "--split-time", "fit"], "could part the rows of a group"),
        ([*RANKING, "--loss", "huber"], "--loss"),
        (["--task", "ranking"], "needs --group"),
        (["--task", "ranking", "--group", "y"], "is the target"),
        (["--task", "regression", "--group", "query"], "is for a ranking"),
    ],
)
def test_options_that_do_not_suit_a_ranking_are_refused(hr, options, words):
    assert words in hr.fails(2, "train", save(searches(50), "t.parquet"), "--target", "y", *options)


@pytest.mark.parametrize(("label", "words"), [(31, "above 30"), (-1, "below 0")])
def test_a_label_that_is_no_grade_is_refused(hr, label, words):
    frame = searches(50)
    save(frame.assign(y=frame.y.mask(frame.index % 20 == 0, label)), "t.parquet")
    message = hr.fails(3, "train", "t.parquet", "--target", "y", *RANKING)
    assert "t.parquet" in message and words in message and f"a row has {label}" in message


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("first", [10**16, 2**60 + 2**59])
def test_ids_too_long_for_a_float_stay_apart(hr, ending, first):
    train, test = (frame.assign(query=frame["query"] + first) for frame in (searches(), searches(seed=1)))
    result = hr.train(save(train, f"t.{ending}"), *RANKING, "--test", save(test, f"test.{ending}"))
    assert result["metrics"]["ndcg"] == pytest.approx(ndcg(test, hr.predict(f"test.{ending}").score.to_numpy()))
    assert hr.train(f"t.{ending}", "--task", "regression", "--split-key", "query")["rows"]["test"] > 400


def test_a_long_id_is_refused_by_a_model_that_reads_its_groups_as_numbers(hr):
    frame = searches()
    hr.train(save(frame, "t.parquet"), *RANKING)
    later = save(frame.assign(query=frame["query"] + 10**16), "later.parquet")
    assert "--types query=string" in hr.fails(3, "evaluate", "model.hrm", later)
