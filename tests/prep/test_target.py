"""The task, the classes and the positive label."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from support import save, warnings

ROWS = 2000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def with_features(rng, y):
    return pd.DataFrame(rng.normal(size=(len(y), 3)), columns=list("abc")).assign(y=y)


def labelled(rng, positive, negative, cut=0.5):
    frame = with_features(rng, np.zeros(ROWS))
    return frame.assign(y=np.where(frame.a + rng.normal(size=ROWS) > cut, positive, negative).astype(object))


@pytest.mark.parametrize("classes", [3, 5, 12, 40])
@pytest.mark.parametrize("seed", range(3))
def test_codes_are_classes(hr, classes, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, classes, ROWS)
    frame = pd.DataFrame(2 * rng.normal(size=(classes, 8))[y] + rng.normal(size=(ROWS, 8))).add_prefix("f")
    assert hr.train(save(frame.assign(y=y), "t.csv"), "--epochs", 1)["task"] == "multiclass"


AMOUNTS = {
    "ratings": lambda rng, x: np.clip(np.round(3.9 + 0.6 * x + 1.5 * rng.normal(size=ROWS)), 1, 5),
    "even ratings": lambda rng, x: pd.qcut(x + rng.normal(size=ROWS), 5, labels=False) + 1,
    "claims": lambda rng, x: rng.poisson(0.15 * np.exp(0.1 * x)),
    "counts": lambda rng, x: rng.poisson(4 * np.exp(0.4 * x)),
    "noisy counts": lambda rng, x: rng.poisson(3, ROWS),
    "capped": lambda rng, x: np.minimum(np.round(50 + 15 * x + 5 * rng.normal(size=ROWS)), 60),
    "mostly zero": lambda rng, x: (rng.random(ROWS) < 0.3) * np.round(1000 + 10 * x + rng.normal(size=ROWS)),
    "price points": lambda rng, x: rng.choice([4.99, 9.99, 14.99, 199], ROWS),
    "valley": lambda rng, x: np.round(10 * x**2 + rng.normal(size=ROWS)),
}


@pytest.mark.parametrize("kind", AMOUNTS)
def test_ratings_and_counts_are_regressed_on(hr, rng, kind):
    frame = with_features(rng, np.zeros(ROWS))
    assert hr.train(save(frame.assign(y=AMOUNTS[kind](rng, frame.a)), "t.csv"), "--epochs", 1)["task"] == "regression"


@pytest.mark.parametrize(
    ("name", "task"), [("digits", "multiclass"), ("wine", "multiclass"), ("diabetes", "regression")]
)
def test_well_known_tables_get_their_task(hr, name, task):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    assert hr.train(save(frame, "t.csv"), "--epochs", 1, target="target")["task"] == task


def test_it_asks_where_the_rows_cannot_tell(hr, rng):
    frame = with_features(rng, rng.integers(0, 4, ROWS))
    assert "--task" in hr.fails(2, "train", save(frame, "t.csv"), "--target", "y")
    assert hr.train("t.csv", "--task", "classification")["task"] == "multiclass"
    assert hr.train("t.csv", "--task", "regression")["task"] == "regression"
    assert hr.train(save(frame.astype({"y": "category"}), "t.parquet"))["task"] == "multiclass"
    for name, task in (("species", "multiclass"), ("star_rating", "regression")):
        assert hr.train(save(frame.rename(columns={"y": name}), "t.csv"), target=name)["task"] == task


def test_a_typo_among_zeros_and_ones_does_not_make_them_counts(hr, rng):
    frame = labelled(rng, 1, 0)
    frame.loc[5, "y"] = 2
    assert "--task" in hr.fails(2, "train", save(frame, "t.csv"), "--target", "y")


@pytest.mark.parametrize(
    ("positives", "negatives"),
    [
        (["spam", "Spam", "SPAM."], ["ham", "Ham", "\uff48am"]),
        (["Y", "y", "yes"], ["N", "No", "0"]),
        (["café", "cafe\u0301"], ["tea", "Tea"]),
    ],
)
def test_spellings_of_a_label_give_the_model_of_one_spelling(hr, rng, positives, negatives):
    clean = labelled(rng, positives[0], negatives[0], 1)
    wanted = hr.train(save(clean, "clean.csv"))
    others = np.where(clean.y == positives[0], rng.choice(positives, ROWS), rng.choice(negatives, ROWS))
    save(clean.assign(y=np.where(rng.random(ROWS) < 0.6, others, clean.y)), "t.csv")
    scores = hr.json("evaluate", "model.hrm", "t.csv")["metrics"]
    assert scores == hr.json("evaluate", "model.hrm", "clean.csv")["metrics"]
    found = hr.train("t.csv")
    assert found["classes"] == wanted["classes"] == [negatives[0], positives[0]]
    assert found["metrics"] == pytest.approx(wanted["metrics"], abs=1e-3)
    assert hr.json("evaluate", "model.hrm", "t.csv", "--rows", "test")["metrics"] == found["metrics"]


def test_spellings_are_merged_across_files_and_updates(hr, rng):
    frame = labelled(rng, "yes", "no")
    save(frame[:1200], "t/a.parquet")
    save(frame[1200:].assign(y=(frame.y == "yes").astype(int)), "t/b.parquet")
    assert hr.train("t")["classes"] == ["no", "yes"]
    assert hr.train("t/b.parquet", "--test", "t/a.parquet")["metrics"]["auc"] > 0.75
    assert hr.json("train", "t/a.parquet", "--init", "model.hrm")["metrics"]["auc"] > 0.75


def test_labels_that_differ_on_purpose_stay_apart(hr, rng):
    for labels in (["a", "A", "b", "B"], ["Type A", "Type B"], ["class1", "class2"], ["Stage II", "Stage III"]):
        y = np.where(np.arange(ROWS) < 10, labels[1], rng.choice(labels[:1] + labels[2:], ROWS))
        assert sorted(hr.train(save(with_features(rng, y), "t.csv"))["classes"]) == sorted(labels)
    save(with_features(rng, rng.choice(["Polish", "polish", "other"], ROWS)), "t.csv")
    assert len(hr.train("t.csv", "--classes", "Polish,polish")["classes"]) == 3


@pytest.mark.parametrize("typo", ["stayd", "staeyd", "stayeed", "Stayes"])
def test_a_stray_label_is_an_error_that_shows_it(hr, rng, typo):
    frame = labelled(rng, "left", "stayed")
    frame.loc[7, "y"] = typo
    message = hr.fails(3, "train", save(frame, "t.csv"), "--target", "y")
    assert f'"{typo}"' in message and '"stayed"' in message
    assert hr.train("t.csv", "--null", typo)["task"] == "binary"
    assert typo in hr.train("t.csv", "--classes", typo)["classes"]
    assert typo in hr.train("t.csv", "--task", "multiclass")["classes"]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("spread", [1, 15])
def test_words_among_numbers_are_an_error(hr, rng, ending, spread):
    frame = with_features(rng, np.zeros(ROWS))
    amounts = np.round(100 + spread * (frame.a + rng.normal(size=ROWS) / 2)).astype(int).astype(str)
    data = save(frame.assign(y=np.where(rng.random(ROWS) < 0.03, "TBD", amounts)), f"t.{ending}")
    assert "--null" in hr.fails(3, "train", data, "--target", "y")
    are_declared_labels = ending == "parquet" and spread == 1
    assert hr.train(data, "--null", "TBD")["task"] == ("multiclass" if are_declared_labels else "regression")
    assert hr.train(data, "--null", "TBD", "--task", "regression")["metrics"]["r2"] > 0.7
    assert "TBD" in hr.train(data, "--classes", "TBD", "--epochs", 1)["classes"]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize(("mark", "rows"), [(-9999, 30), (1e18, 5), (5000, 200), (-40, 50)])
def test_a_stand_in_among_the_labels_is_an_error(hr, rng, ending, mark, rows):
    frame = with_features(rng, np.zeros(20_000))
    frame["y"] = np.where(np.arange(20_000) < rows, mark, 60 + 10 * frame.a + rng.normal(size=20_000))
    message = hr.fails(3, "train", data := save(frame, f"t.{ending}"), "--target", "y")
    assert hr.train(data, f"--null={message.split('--null ')[1].split(',')[0]}")["metrics"]["rmse"] < 1.1
    assert hr.train(data, "--task", "regression")["rows"]["skipped"] == 0


@pytest.mark.parametrize(
    ("positive", "negative"),
    [("Y", "N"), ("t", "f"), ("Positive", "Negative"), ("churned", "not churned"), ("won", "lost"), (4, 2)],
)
def test_the_positive_label_does_not_flip(hr, rng, positive, negative):
    cuts = (-0.3, 0.3) if positive in ("won", 4) else (-1.5, 0, 1.5)
    for cut in cuts:
        assert hr.train(save(labelled(rng, positive, negative, cut), "t.csv"))["positive"] == str(positive)


def test_a_third_label_of_a_few_rows_is_warned_of(hr, rng):
    frame = labelled(rng, "churned", "stayed")
    frame.loc[3, "y"] = "unknown"
    assert "--null unknown" in warnings(hr.train(save(frame, "t.csv")))["rare_class"]


def test_a_much_rarer_label_is_positive(hr, rng):
    assert hr.train(save(labelled(rng, "fraud", "normal", 1.5), "t.csv"))["positive"] == "fraud"


@pytest.mark.parametrize("split", [[], ["--split-time", "a"], ["--split-key", "b"]])
def test_every_class_is_in_the_model(hr, rng, split):
    y = [f"common{i % 10}" for i in range(1000)] + [f"rare{i}" for i in range(30) for _ in range(1 + i % 2)]
    assert len(hr.train(save(with_features(rng, y), "t.csv"), "--epochs", 1, *split)["classes"]) == 40
