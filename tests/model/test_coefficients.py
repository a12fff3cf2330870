"""What `inspect --coefficients` and `--effect` say is what the model does, and the reports show it."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from support import save

import headrace

HOSTILE = "<script>"
IMAGE = "<img src=nothing.png onerror=console.error(1)>"
CELL_PARTS = {
    "category": lambda cells: cells,
    "month": lambda cells: cells.dt.month.astype(str),
    "weekday": lambda cells: cells.dt.day_name(),
    "hour": lambda cells: cells.dt.hour.astype(str),
}


def houses(task="regression", rows=3000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": rng.normal(120, 30, rows),
            "income": np.exp(rng.normal(10, 1.5, rows)),
            "age": rng.uniform(0, 80, rows),
            "city": rng.choice(np.array(["Oslo", "Lima", "Pisa", None]), rows),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 6e7, rows), "s"),
        }
    )
    effect = (frame.area - 120) / 40 + (np.log(frame.income) - 10) / 3 - frame.age / 80 + (frame.city == "Lima")
    effect += (frame.sold.dt.weekday > 4) / 2 + (frame.sold.dt.year - 2024) / 2
    frame = frame.assign(age=frame.age.mask(frame.age > 70), income=frame.income.mask(frame.index % 13 == 0))
    noisy = effect + rng.logistic(size=rows)
    labels = {
        "regression": 50 * noisy,
        "binary": (noisy > 0).astype(int),
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(noisy, [-1, 1])],
        "poisson": rng.poisson(3 * np.exp(effect / 2)),
    }
    return frame.assign(y=labels[task])


def feature_of(term, frame):
    """What a listed coefficient multiplies."""
    if term["term"] == "intercept":
        return np.ones(len(frame))
    cells = frame[term["column"]]
    if term["term"] == "missing":
        return cells.isna()
    if term["term"] in CELL_PARTS:
        return CELL_PARTS[term["term"]](cells) == term["value"]
    if cells.dtype.kind == "M":
        cells = (cells - pd.Timestamp(0)).dt.total_seconds()
    if term["term"] == "log":
        origin, unit = re.fullmatch(r"signed log\(1 \+ \(?x ?([^)]*)\)? / (.*)\)", term["value"]).groups()
        scaled = (cells + float(origin.replace(" ", "") or 0)) / float(unit)
        cells = np.sign(scaled) * np.log1p(scaled.abs())
    return cells.fillna(0)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass", "poisson"])
def test_the_coefficients_rebuild_the_predictions(hr, task):
    frame = houses(task)
    hr.train(save(frame, "t.parquet"), "--split", 0, *(["--loss", task] if task == "poisson" else []))
    listed = hr.json("inspect", "model.hrm", "--coefficients")
    assert {term["term"] for term in listed["coefficients"]} == {"intercept", "value", "log", "missing", *CELL_PARTS}
    # Predictions clip a number that is very far out, and the coefficients do not say so.
    frame = frame[~(frame.income > 1e6)]
    margins = {}
    for term in listed["coefficients"]:
        output = term.get("output")
        margins[output] = margins.get(output, 0) + term["coefficient"] * np.asarray(feature_of(term, frame), float)
    if task == "multiclass":
        wanted = hr.predict(save(frame, "asked.parquet"), "--all-probabilities")[[f"probability_{k}" for k in margins]]
        np.testing.assert_allclose(softmax(np.c_[*margins.values()], axis=1), wanted, atol=1e-4)
    else:
        link = {"regression": np.asarray, "binary": logit, "poisson": np.log}[task]
        wanted = link(hr.predict(save(frame, "asked.parquet")).iloc[:, -1])
        np.testing.assert_allclose(margins[None], wanted, atol=1e-4 * wanted.std())


def test_weights_without_names_are_said_to_be_unlisted_and_other_models_have_no_coefficients(hr):
    hr.train(save(houses(), "t.parquet"), "--cross", "city:area")
    assert hr.json("inspect", "model.hrm", "--coefficients")["unlisted"] in (["city:area"], ["area:city"])
    hr.train("t.parquet", "--model", "trees", "--param", "rounds=2")
    assert "--effect" in hr.fails(2, "inspect", "model.hrm", "--coefficients")


@pytest.fixture
def amounts():
    """Columns in very different units, and a margin that is linear in them."""
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (3000, 3)), columns=["weight", "area", "share"])
    return X * [1, 500, 0.01] + [0, 1000, 0], X @ [1, -2, 0.5]


def test_a_regressors_coefficients_are_scikit_learns(hr, amounts):
    X, margin = amounts
    y = 10 * margin + np.random.default_rng(1).normal(size=len(X))
    ours, theirs = headrace.Regressor(model="linear", l2=0, cache_dir=hr.cache).fit(X, y), LinearRegression().fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-3, strict=True)
    assert np.ndim(ours.intercept_) == 0 and ours.intercept_ == pytest.approx(theirs.intercept_, rel=1e-3)


@pytest.mark.parametrize(
    "classes", [["no", "yes"], ["yes", "no"], [7, 2], ["m", "z", "a"], list(range(11, -1, -1))], ids=str
)
def test_a_classifiers_coefficients_have_scikit_learns_shape_and_order(hr, amounts, classes):
    X, margin = amounts
    edges = np.linspace(-2, 3, len(classes) + 1)[1:-1]
    y = np.array(classes)[np.digitize(margin + np.random.default_rng(1).logistic(size=len(X)), edges)]
    ours = headrace.Classifier(model="linear", l2=0, cache_dir=hr.cache).fit(X, y)
    theirs = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10).fit((X - X.mean()) / X.std(), y)
    assert (ours.coef_.shape, ours.intercept_.shape) == (theirs.coef_.shape, theirs.intercept_.shape)
    slopes, margins = ours.coef_ * X.std().to_numpy(), X.to_numpy() @ ours.coef_.T + ours.intercept_
    is_binary = len(classes) == 2
    # Among many classes, only the differences are determined.
    errors = slopes - theirs.coef_
    assert np.abs(errors if is_binary else errors - errors.mean(axis=0)).max() < 5e-3
    wanted = expit(np.c_[-margins, margins]) if is_binary else softmax(margins, axis=1)
    np.testing.assert_allclose(ours.predict_proba(X), wanted, atol=1e-4)


def test_an_estimator_has_no_coefficients_unless_each_column_has_one_slope(hr, amounts):
    X, y = amounts
    trees = headrace.Regressor(model="trees", rounds=2, cache_dir=hr.cache).fit(X, y)
    with_text = headrace.Regressor(model="linear", cache_dir=hr.cache).fit(X.assign(city=["a", "b"] * 1500), y)
    for estimator in (trees, with_text, headrace.Regressor()):
        assert not hasattr(estimator, "coef_") and not hasattr(estimator, "intercept_")


def test_a_regressor_takes_an_exposure_and_directions(hr, amounts):
    rng, (X, margin) = np.random.default_rng(1), amounts
    years = rng.uniform(0.2, 3, len(X))
    y = rng.poisson(years * np.exp(margin / 2))
    # The area has a falling effect, so the best fit in which it may only rise leaves it out.
    settings = {"exposure": "years", "monotone": {"area": "+", "weight": 1}, "l2": 0, "cache_dir": hr.cache}
    ours = headrace.Regressor(model="linear", **settings).fit(X.assign(years=years), y)
    kept = X[["weight", "share"]]
    theirs = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10).fit(kept, y / years, sample_weight=years)
    assert ours.coef_ == pytest.approx([theirs.coef_[0], 0, theirs.coef_[1], 0], rel=2e-3)
    np.testing.assert_allclose(ours.predict(X.assign(years=years)), years * theirs.predict(kept), rtol=2e-3)


@pytest.mark.parametrize(("model", "task"), [("linear", "poisson"), ("trees", "regression"), ("mlp", "binary")])
def test_an_effect_is_the_mean_prediction_with_the_column_set_to_each_value(hr, model, task):
    """The table is small enough for the mean to be over all of its rows."""
    frame = houses(task, 240)
    hr.train(save(frame, "t.parquet"), "--model", model, "--split", 0, *(["--loss", task] if task == "poisson" else []))
    effects = hr.json("inspect", "model.hrm", "--effect", "area,age,city,sold")["effects"]
    assert {point["value"] for point in effects["city"]} == {"Oslo", "Lima", "Pisa", None}
    assert effects["age"][-1]["value"] is None and len(effects["area"]) == 20
    output = "probability" if task == "binary" else "prediction"
    for column, points in effects.items():
        values = pd.Series([point["value"] for point in points]).astype(frame[column].dtype)
        asked = pd.concat([frame] * len(values)).assign(**{column: values.repeat(len(frame)).to_numpy()})
        wanted = hr.predict(save(asked, "asked.parquet"))[output].to_numpy().reshape(len(values), -1).mean(axis=1)
        assert [point[output] for point in points] == pytest.approx(wanted, rel=1e-4, abs=1e-4), column


def test_an_effect_that_cannot_be_shown_is_explained(hr):
    hr.train(save(houses("poisson"), "t.parquet"), "--exposure", "area", "--where", "area > 0")
    assert "it is the exposure" in hr.fails(2, "inspect", "model.hrm", "--effect", "area")
    assert '"city"' in hr.fails(2, "inspect", "model.hrm", "--effect", "cty")
    assert re.search(r"Lima +\d", hr.run("inspect", "model.hrm", "--effect", "city").stdout)


class Page(HTMLParser):
    """A report's tags and text, and the headings that a plot follows."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.plots, self.heading = [], "", set(), None
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        if tag == "svg":
            self.plots.add(self.heading)

    def handle_data(self, data):
        self.text += data + "\n"
        if self.tags[-1:] == ["h3"] and data.strip():
            self.heading = data


def test_the_reports_plot_effects_deciles_and_lift_and_keep_names_as_text(hr):
    frame = houses("poisson").rename(columns={"area": HOSTILE}).replace("Lima", IMAGE)
    hr.train(save(frame, "t.parquet"), "--loss", "poisson", "--report", "train.html")
    hr.json("evaluate", "model.hrm", "t.parquet", "--report", "evaluate.html")
    hr.json("inspect", "model.hrm", "--coefficients", "--report", "inspect.html")
    hr.json("inspect", "model.hrm", "--effect", "age", "--report", "age.html")
    train, evaluate, inspect, age = pages = [Page(f"{name}.html") for name in ("train", "evaluate", "inspect", "age")]
    assert {"Actual and expected", "Lift"} <= train.plots & evaluate.plots
    assert {HOSTILE, "income", "age"} <= train.plots & inspect.plots and age.plots == {"age"}
    assert IMAGE[:20] in train.text and IMAGE in inspect.text and "Coefficients" in inspect.text
    for page in pages:
        assert not {"script", "img"} & set(page.tags) and not re.search(r"\b(nan|inf)\b", page.text)


def test_the_table_lists_the_strongest_values_of_a_large_category(hr):
    rng = np.random.default_rng(0)
    shop = rng.integers(0, 100, 5000)
    frame = pd.DataFrame({"shop": np.char.add("s", shop.astype(str)), "y": 50 * (shop == 77) + rng.normal(size=5000)})
    hr.train(save(frame, "t.parquet"))
    listed = re.findall(r"= (s\d+)", hr.run("inspect", "model.hrm", "--coefficients").stdout)
    assert len(listed) == 30
    assert "s77" in listed


@pytest.mark.parametrize("l2", [0, None])
def test_the_slope_of_a_few_whole_numbers_includes_the_trend_of_their_own_weights(hr, l2):
    rng = np.random.default_rng(0)
    rooms = pd.DataFrame({"rooms": rng.integers(0, 5, 5000)})
    fitted = headrace.Regressor("linear", l2=l2).fit(rooms, 3 + 4 * rooms.rooms + rng.normal(size=5000))
    assert [*fitted.coef_, fitted.intercept_] == pytest.approx([4, 3], abs=0.06)


def test_the_effect_of_a_column_that_is_mostly_zero_shows_its_other_values(hr):
    rng = np.random.default_rng(0)
    discount = np.where(rng.random(5000) < 0.02, rng.uniform(1, 50, 5000), 0)
    hr.train(save(pd.DataFrame({"discount": discount, "y": discount + rng.normal(size=5000)}), "t.parquet"))
    values = [
        point["value"] for point in hr.json("inspect", "model.hrm", "--effect", "discount")["effects"]["discount"]
    ]
    assert (len(values), values[0]) == (20, 0)
    assert values[-1] > 45
