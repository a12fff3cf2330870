"""Choosing rows and test rows, `prepare`, and job files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from support import save, save_parts, table, warnings, with_users


def numbered(rows=2000):
    frame = table(rows).assign(id=np.arange(1, rows + 1))
    return frame.assign(day=pd.Timestamp("2026-01-01") + pd.to_timedelta((frame.id - 1) % 100, "D"))


def sides(hr, frame, data, *arguments):
    """The training rows and the test rows, found by passing their ids through as weights."""
    hr.json("prepare", data, "--target", "y", "--weight", "id", "-o", "sides", *arguments)
    return [frame[frame.id.isin(pd.read_parquet(f"sides/{side}.parquet").id)] for side in ("train", "test")]


SOURCES = [["t.parquet"], ["t.csv.gz"], ["parts"], ["parts", "--sql", "SELECT * FROM data ORDER BY x"]]


def everywhere(frame):
    save(frame, "t.parquet")
    save(frame, "t.csv.gz")
    save_parts(frame.sample(frac=1, random_state=0), "parts", 3, "csv")


@pytest.mark.parametrize("source", SOURCES)
def test_conditions_choose_just_their_rows(hr, source):
    frame = numbered()
    everywhere(frame)
    listed = list(range(0, 50, 2))
    train, test = sides(
        hr, frame, *source, "--where", f"count IN {tuple(listed)} AND day < '2026-03-01'", "--test-where", "gappy > 0.5"
    )
    chosen = frame[frame["count"].isin(listed) & (frame.day < "2026-03-01")]
    assert set(test.id) == set(chosen[chosen.gappy > 0.5].id)
    assert set(train.id) == set(chosen.id) - set(test.id)


def test_marks_follow_rows_across_partitions_and_bad_rows(hr):
    ids = np.arange(3_200_000)
    lines = [f"{i},{int(i % 3 == 0)}" for i in ids]
    lines[1_500_000] = "a short row"
    Path("t.csv").write_text("\n".join(["id,y", *lines]))
    conditions = ["--where", "id > 1100000 AND id <= 2500000", "--test-where", "id % 30 = 0"]
    result = hr.train("t.csv", "--bad-rows", "skip", *conditions, "--epochs", 1, "--types", "id=int")
    kept = ids[(ids > 1_100_000) & (ids <= 2_500_000) & (ids != 1_500_000)]
    held = int((kept % 30 == 0).sum())
    assert result["rows"] == {"train": len(kept) - held, "test": held, "skipped": 1}
    assert result["baseline"]["accuracy"] == 0


def test_a_new_condition_decodes_nothing_and_is_not_stale(hr):
    save_parts(numbered(), "parts", 3)
    hr.train("parts", "--test-where", "x > 1")
    for options in (
        ["--test-where", "x > 0.5"],
        ["--where", "x > 0"],
        ["--split-time", "day"],
        ["--stratify"],
        ["--split-key", "count"],
    ):
        result = hr.train("parts", *options)
        assert result["cache"]["files_built"] == 0
        assert result["model"]["digest"] == hr.digest("parts", *options, "--no-cache", "--threads", 1)


def test_a_sliding_window_skips_folders_unopened_and_costs_one_day(hr):
    for day in range(1, 7):
        save(table(300, day), f"log/day=2026-01-0{day}/p.parquet")
    Path("log/day=2026-01-01/p.parquet").write_text("PAR1 never opened")
    first = hr.train("log", "--where", "day BETWEEN '2026-01-02' AND '2026-01-05' AND x < 99")
    second = hr.train("log", "--where", "x < 99 AND day >= '2026-01-03'")
    assert sum(first["rows"].values()) == sum(second["rows"].values()) == 1200
    assert (second["cache"]["files_built"], second["cache"]["files_reused"]) == (1, 3)
    assert "none of the 6 files" in hr.fails(3, "train", "log", "--target", "y", "--where", "day > '2027-01-01'")


def test_predict_and_evaluate_filter_by_any_column(hr):
    frame = numbered()
    save(frame, "t.csv")
    hr.train("t.csv", "--drop", "id,day")
    wanted = hr.predict("t.csv", "--keep", "id")[frame.id % 3 == 0].reset_index(drop=True)
    pd.testing.assert_frame_equal(hr.predict("t.csv", "--keep", "id", "--where", "id % 3 = 0"), wanted)
    result = hr.json("evaluate", "model.hrm", "t.csv", "--where", "id % 3 = 0")
    assert result["rows"] == {"test": len(wanted), "skipped": 0}
    assert result["metrics"]["auc"] == pytest.approx(roc_auc_score(frame.y[frame.id % 3 == 0], wanted.probability))


@pytest.mark.parametrize("source", SOURCES)
def test_a_split_by_time_holds_out_the_latest_rows(hr, source):
    frame = numbered()
    everywhere(frame)
    train, test = sides(hr, frame, *source, "--split-time", "day", "--split", 0.3)
    assert train.day.max() < test.day.min() and (len(train), len(test)) == (1400, 600)


@pytest.mark.parametrize("keys", [lambda n: n, lambda n: 10**15 + n, lambda n: "user" + n.astype(str)])
def test_rows_that_share_a_key_stay_together(hr, keys):
    frame = numbered()
    frame["user"] = keys(frame.id % 400)
    everywhere(frame)
    train, test = sides(hr, frame, "t.parquet", "--split-key", "user")
    assert not set(train.user) & set(test.user) and 250 < len(test) < 550
    assert set(sides(hr, frame, "parts", "--split-key", "user")[1].id) == set(test.id)


@pytest.mark.parametrize("source", SOURCES)
def test_stratifying_holds_out_the_same_share_of_each_class(hr, source):
    frame = numbered().assign(y=["rare"] * 10 + ["few"] * 90 + ["most"] * 1900)
    everywhere(frame)
    assert sides(hr, frame, *source, "--stratify")[1].y.value_counts().to_dict() == {"rare": 2, "few": 18, "most": 380}


@pytest.mark.parametrize("options", [["--split-time", "t"], ["--test-where", "t >= 90"], ["--split-key", "t"]])
def test_early_stopping_follows_the_split(hr, options):
    """Each user's rows share a time and a label that nothing else predicts, so only random validation rows improve."""
    rng = np.random.default_rng(0)
    user = np.repeat(np.arange(20_000), 4)
    frame = pd.DataFrame(
        {
            "user": [f"u{u}" for u in user],
            "t": user % 100,
            "x": rng.normal(size=len(user)),
            "y": rng.integers(0, 2, 20_000)[user],
        }
    )
    save(
        frame.assign(twin=frame.user + "b", third=frame.user + "c", fourth=frame.user + "d", fifth=frame.user + "e"),
        "t.parquet",
    )
    assert hr.train("t.parquet", *options)["passes"] < 20 < hr.train("t.parquet")["passes"]


def test_nothing_is_learned_from_test_rows(hr):
    frame = with_users(numbered(), 50)
    late = frame.day >= "2026-03-22"
    for options in (["--test-where", "day >= '2026-03-22'"], ["--split-time", "day"]):
        save(frame, "t.parquet")
        before = hr.digest("t.parquet", *options)
        save(
            frame.assign(x=frame.x.mask(late, 1e6), user=frame.user.mask(late, "new"), y=frame.y.mask(late, 1)),
            "t.parquet",
        )
        assert hr.digest("t.parquet", *options) == before


def test_a_random_split_of_rows_with_parts_of_dates_is_warned_of(hr):
    save(numbered().assign(month=lambda f: f.day.dt.month, day=lambda f: f.day.dt.day), "t.csv")
    assert "--split-time month" in warnings(hr.train("t.csv"))["random_split"]
    for options in (["--split-time", "day"], ["--split", 0], ["--test-where", "id > 1500"]):
        assert "random_split" not in warnings(hr.train("t.csv", *options))


def test_refit_scores_one_model_and_saves_another(hr):
    save(table(), "a.csv")
    save(table(seed=1), "b.csv")
    for split, everything in (
        ([], ["a.csv"]),
        (["--test-where", "x > 1 OR x < -2"], ["a.csv"]),
        (["--test", "b.csv"], ["a.csv", "b.csv"]),
    ):
        scored = hr.train("a.csv", *split)
        refit = hr.train("a.csv", *split, "--refit")
        assert (refit["metrics"], refit["rows"]) == (scored["metrics"], scored["rows"])
        assert refit["refit"] == {"rows": 2000 * len(everything), "scored_digest": scored["model"]["digest"]}
        assert refit["model"]["digest"] == hr.digest(*everything, "--split", 0)
    assert "trained again on all 2,000 rows" in hr.run("train", "a.csv", "--target", "y", "--refit").stdout
    assert not list(Path().glob("*checkpoint*"))


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--where", "cty = 'Oslo'"], 2, 'Did you mean "city"'),
        (["--where", "x >"], 2, "is not a condition"),
        (["--where", "true; SELECT 1"], 2, "is not a condition"),
        (["--where", "x > avg(x)"], 2, "--where"),
        (["--where", "x > 0 AND #1 < 10"], 2, "must name each column"),
        (["--where", "x > 99"], 3, "none of the 2,000 rows"),
        (["--test-where", "x < 99"], 3, "no training rows"),
        (["--test-where", "x > 1", "--split", 0.1], 2, "both choose"),
        (["--split-key", "city", "--stratify"], 2, "different ways"),
        (["--split-time", "city"], 2, "neither times nor numbers"),
        (["--table", "t=t.csv"], 2, "--sql"),
    ],
)
def test_a_bad_split_is_explained(hr, options, status, words):
    save(table(), "t.csv")
    assert words in hr.fails(status, "train", "t.csv", "--target", "y", *options)


def test_prepared_rows_train_another_learner_as_well(hr):
    frame = table(6000)
    save(frame, "t.csv")
    ours = hr.train("t.csv")
    assert hr.json("prepare", "t.csv", "--target", "y", "-o", "ready")["rows"] == ours["rows"]
    train, test = (pd.read_parquet(f"ready/{side}.parquet") for side in ("train", "test"))
    assert list(train.columns) == ["count", "gappy", "gappy_missing", "x", "city", "y"]
    assert abs(train.x.mean()) < 0.05 and abs(train.x.std() - 1) < 0.05 and not train.isna().any(axis=None)
    names = json.loads(Path("ready/_features.json").read_text())["features"]["city"]["values"]
    assert (
        pd.concat([train, test]).city.astype(str).map(names).value_counts().to_dict()
        == frame.city.value_counts().to_dict()
    )
    inputs = [pd.get_dummies(side.drop(columns="y"), columns=["city"]) for side in (train, test)]
    scores = LogisticRegression().fit(inputs[0], train.y).decision_function(inputs[1])
    assert roc_auc_score(test.y, scores) == pytest.approx(ours["metrics"]["auc"], abs=0.002)


def test_a_job_file_has_paths_relative_to_itself_and_flags_override_it(hr):
    save(table(), "job/t.csv")
    Path("job/q.sql").write_text("SELECT * FROM t")
    Path("job/job.toml").write_text(
        'sql = "@q.sql"\ntarget = "y"\ndrop = ["gappy", "city"]\ntest_where = "x > 1"\noutput = "m.hrm"\n'
        'no-cache = true\n[table]\nt = "t.csv"\n[param]\nl2 = 1e-3\nrate = 0.5\n'
    )
    flags = ["job/t.csv", "--param", "rate=0.5"]
    result = hr.json("train", "--config", "job/job.toml")
    assert Path("job/m.hrm").exists() and not hr.entries()
    assert result["model"]["digest"] == hr.digest(
        *flags, "--drop", "gappy,city", "--test-where", "x > 1", "--param", "l2=1e-3"
    )
    overrides = ["--drop", "gappy", "--split", 0.5, "--param", "l2=0.1"]
    assert hr.json("train", "--config", "job/job.toml", *overrides)["model"]["digest"] == hr.digest(*flags, *overrides)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('data = "t.csv"\ntraget = "y"', 'line 2, column 1: there is no option "traget"\n  Did you mean target?'),
        ("target = y", "line 1"),
        ('\nmemory = "lots"', "line 2, column 10: --memory"),
        ('stratify = "yes"', "true or false"),
        ('target = "y"', "needs DATA"),
    ],
)
def test_a_bad_job_file_is_explained(hr, text, words):
    Path("job.toml").write_text(text)
    assert words in hr.fails(2, "train", "--config", "job.toml")
