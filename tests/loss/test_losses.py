"""The losses of a regression, their scores, exposures and the floor at 0, against scikit-learn."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, mean_tweedie_deviance
from support import SIMULATED_GPU, save, save_parts, warnings
from xgboost_library import xgboost_predictions, xgboost_rows

LEARNERS = ["linear", "trees", "mlp"]
POWERS = {"poisson": 1, "tweedie:1.2": 1.2, "tweedie": 1.5, "gamma": 2}
LEVELS = [0.1, 0.5, 0.9]
QUANTILES = "quantile:0.1,0.5,0.9"
EXPOSURE = ["--exposure", "years"]


def inputs(rng, rows):
    return pd.DataFrame({"x": rng.uniform(-2, 2, rows).round(3), "region": rng.choice(list("abcd"), rows)})


def amounts(power, rows=3000, seed=0, with_years=False):
    """Labels from the Tweedie distribution of that power, and their means."""
    rng = np.random.default_rng(seed)
    frame = inputs(rng, rows)
    mean = np.exp(0.5 + 0.6 * frame.x + 0.7 * (frame.region == "b"))
    if with_years:
        frame["years"] = rng.uniform(0.1, 2, rows).round(2)
        mean *= frame.years
    if power in (1, 2):
        return frame.assign(y=rng.poisson(mean) if power == 1 else rng.gamma(3, mean / 3)), mean
    events = rng.poisson(mean ** (2 - power) / (2 - power))
    return frame.assign(y=rng.gamma(events * (2 - power) / (power - 1), (power - 1) * mean ** (power - 1))), mean


def readings(rows=3000, seed=0):
    """Labels of both signs whose noise grows with x, and their centres and deviations."""
    rng = np.random.default_rng(seed)
    frame = inputs(rng, rows)
    centre, deviation = 30 * frame.x + 40 * (frame.region == "b"), 10 + 4 * frame.x
    return frame.assign(y=rng.normal(centre, deviation)), centre, deviation


def table_for(loss, rows=3000, seed=0):
    return (amounts(POWERS[loss], rows, seed) if loss in POWERS else readings(rows, seed))[0]


def scored(hr, training, test, *options):
    """The result of training, and the predictions for the test rows."""
    result = hr.train(save(training, "t.parquet"), "--test", save(test, "test.parquet"), *options)
    return result, hr.predict("test.parquet")


def lorenz_curve(totals, rates, exposure):
    """The running exposure and total, from the lowest rate up. Rows of one rate make one step."""
    steps = pd.DataFrame({"exposure": exposure, "total": totals}).groupby(np.asarray(rates, "float32")).sum().cumsum()
    return np.r_[0, steps.exposure], np.r_[0, steps.total]


def assert_lift(result, labels, predicted, exposure):
    rates = predicted / exposure
    x, y = lorenz_curve(labels, rates, exposure)
    assert result["metrics"]["gini"] == pytest.approx(1 - 2 * np.trapezoid(y / y[-1], x / x[-1]), abs=1e-3)
    assert result["baseline"]["gini"] == 0
    for name, totals in {"actual": labels, "predicted": predicted}.items():
        x, y = lorenz_curve(totals, rates, exposure)
        wanted = np.diff(np.interp(np.linspace(0, x[-1], 11), x, y)) / (x[-1] / 10)
        assert [decile[name] for decile in result["deciles"]] == pytest.approx(wanted, rel=0.02)


def pinball(labels, quantiles):
    labels = np.asarray(labels)
    losses = zip(LEVELS, quantiles, strict=True)
    return np.mean([mean_pinball_loss(labels, np.broadcast_to(q, labels.shape), alpha=level) for level, q in losses])


@pytest.mark.parametrize(
    ("model", "loss"),
    [(model, loss) for model in LEARNERS for loss in ("gamma", "tweedie")] + [("auto", "tweedie:1.2")],
)
def test_amounts_are_learned_and_scored_by_deviance_and_lift(hr, model, loss):
    training, (test, mean) = table_for(loss), amounts(POWERS[loss], seed=1)
    result, got = scored(hr, training, test, "--model", model, "--loss", loss)
    reached, constant, best = (
        mean_tweedie_deviance(test.y, means, power=POWERS[loss])
        for means in (got.prediction, np.full(len(test), training.y.mean()), mean)
    )
    assert constant - reached > 0.9 * (constant - best)
    assert (result["metrics"]["deviance"], result["baseline"]["deviance"]) == pytest.approx((reached, constant), 1e-4)
    assert_lift(result, test.y, got.prediction, np.ones(len(test)))


@pytest.mark.parametrize("loss", POWERS)
def test_an_unpenalised_linear_fit_matches_scikit_learn(hr, loss):
    frame = table_for(loss)
    hr.train(save(frame, "t.parquet"), "--loss", loss, "--split", 0, "--param", "l2=0")
    features = pd.get_dummies(frame[["x", "region"]], drop_first=True, dtype=float)
    reference = TweedieRegressor(power=POWERS[loss], link="log", alpha=0, tol=1e-10, solver="newton-cholesky")
    wanted = reference.fit(features, frame.y).predict(features)
    np.testing.assert_allclose(hr.predict("t.parquet").prediction, wanted, rtol=1e-3)


@pytest.mark.parametrize("loss", ["absolute", "huber"])
@pytest.mark.parametrize("model", [*LEARNERS, "auto"])
def test_gross_outliers_hardly_move_a_robust_fit(hr, model, loss):
    """They move the mean by 30,000, and the centres have a deviation of 40."""
    training, (test, centre, _) = readings()[0], readings(seed=1)
    training.loc[::33, "y"] = 1e6
    result, got = scored(hr, training, test, "--model", model, "--loss", loss)
    assert mean_absolute_error(centre, got.prediction) < 4
    assert result["metrics"]["mae"] == pytest.approx(mean_absolute_error(test.y, got.prediction), rel=1e-4)
    if loss == "absolute":
        assert result["baseline"]["mae"] == pytest.approx((test.y - training.y.median()).abs().mean(), rel=2e-3)


@pytest.mark.parametrize("model", [*LEARNERS, "auto"])
def test_quantiles_are_learned_and_scored_by_pinball_and_coverage(hr, model):
    training, (test, centre, deviation) = readings(4000)[0], readings(4000, seed=1)
    result, got = scored(hr, training, test, "--model", model, "--loss", QUANTILES)
    assert list(got) == ["prediction", "quantile_0.1", "quantile_0.5", "quantile_0.9"]
    quantiles, constants = got.to_numpy().T[1:], training.y.quantile(LEVELS).to_numpy()
    assert result["metrics"]["pinball"] == pytest.approx(pinball(test.y, quantiles), rel=1e-4)
    assert result["baseline"]["pinball"] == pytest.approx(pinball(test.y, constants), rel=2e-3)
    assert result["metrics"]["pinball"] < 1.1 * pinball(test.y, [norm.ppf(p, centre, deviation) for p in LEVELS])
    for scores, (low, _, high) in ((result["metrics"], quantiles), (result["baseline"], constants)):
        assert scores["coverage"] == pytest.approx(test.y.between(low, high).mean(), abs=3e-3)
    shares = (test.y.to_numpy() <= quantiles).mean(axis=1)
    assert [item["share_at_or_below"] for item in result["quantiles"]] == pytest.approx(shares, abs=1e-3)
    assert result["metrics"]["coverage"] == pytest.approx(0.8, abs=0.04)
    # A few steps of gradient descent may leave all the levels shifted together.
    assert model == "mlp" or shares == pytest.approx(LEVELS, abs=0.04)


@pytest.mark.parametrize("model", LEARNERS)
def test_quantiles_never_cross_and_the_prediction_is_the_one_nearest_the_middle(hr, model):
    """The levels are close, and the true lines meet at x = -2.5."""
    hr.train(save(readings(600)[0], "t.parquet"), "--model", model, "--loss", "quantile:0.9,0.45,0.1,0.44,0.6")
    got = hr.predict(save(pd.DataFrame({"x": np.linspace(-10, 10, 2000), "region": list("abcd") * 500}), "far.parquet"))
    assert list(got)[1:] == [f"quantile_{level}" for level in (0.1, 0.44, 0.45, 0.6, 0.9)]
    assert np.diff(got.to_numpy()[:, 1:]).min() >= 0 and (got["quantile_0.9"] - got["quantile_0.1"]).max() > 20
    assert got.prediction.equals(got["quantile_0.45"])


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma"])
def test_an_exposure_is_an_offset_of_its_logarithm(hr, loss):
    frame, power = amounts(POWERS[loss], with_years=True)[0], POWERS[loss]
    hr.train(save(frame, "t.parquet"), *EXPOSURE, "--loss", loss, "--split", 0, "--param", "l2=0")
    features = pd.get_dummies(frame[["x", "region"]], drop_first=True, dtype=float)
    # The deviance of y against e * rate is that of y / e against the rate, times e ^ (2 - power).
    reference = TweedieRegressor(power=power, link="log", alpha=0, tol=1e-10, solver="newton-cholesky")
    reference.fit(features, frame.y / frame.years, sample_weight=frame.years ** (2 - power))
    np.testing.assert_allclose(hr.predict("t.parquet").prediction, frame.years * reference.predict(features), rtol=1e-3)


@pytest.mark.parametrize("model", [*LEARNERS, "auto"])
def test_an_exposure_multiplies_a_poisson_rate_in_predictions_and_scores(hr, model):
    training, (test, mean) = amounts(1, with_years=True)[0], amounts(1, seed=1, with_years=True)
    result, got = scored(hr, training, test, *EXPOSURE, "--model", model)
    assert (result["loss"], result["exposure"]) == ("poisson", "years")
    reached, constant, best = (
        mean_tweedie_deviance(test.y, means, power=1)
        for means in (got.prediction, test.years * training.y.sum() / training.years.sum(), mean)
    )
    assert constant - reached > 0.9 * (constant - best)
    for scores in (result, hr.json("evaluate", "model.hrm", "test.parquet")):
        assert (scores["metrics"]["deviance"], scores["baseline"]["deviance"]) == pytest.approx(
            (reached, constant), 1e-4
        )
        assert_lift(scores, test.y, got.prediction, test.years)
    doubled = hr.predict(save(test.assign(years=2 * test.years), "doubled.parquet"))
    np.testing.assert_allclose(doubled.prediction, 2 * got.prediction, rtol=1e-6)


def test_rows_without_an_exposure_are_not_learned_from(hr):
    frame = amounts(1, with_years=True)[0]
    options = [*EXPOSURE, "--split", 0, "--param", "l2=0"]
    hr.train(save(frame, "t.parquet"), *options)
    wanted = hr.predict("t.parquet").prediction
    useless = frame[:200].assign(years=[0, np.nan] * 100, y=500)
    result = hr.train(save(pd.concat([useless, frame]), "more.parquet"), *options)
    assert (result["rows"]["train"], result["rows"]["skipped"]) == (3000, 200)
    np.testing.assert_allclose(hr.predict("t.parquet").prediction, wanted, rtol=1e-3)


def test_a_missing_or_negative_exposure_gets_no_prediction(hr):
    hr.train(save(amounts(1, with_years=True)[0], "t.parquet"), *EXPOSURE)
    save(pd.DataFrame({"x": 0.5, "region": "a", "years": [1, np.nan, -1, 0]}), "asked.parquet")
    result = hr.json("predict", "model.hrm", "asked.parquet", "-o", "out.parquet")
    got = pd.read_parquet("out.parquet", dtype_backend="pyarrow").prediction
    assert got.isna().tolist() == [False, True, True, False] and got[0] > 1 and got[3] == 0
    assert "years" in warnings(result)["no_exposure"]


def test_a_bad_exposure_is_explained(hr):
    frame = amounts(1, with_years=True)[0]
    train = ["train", save(frame, "t.parquet"), "--target", "y"]
    save(frame.assign(years=frame.years.mask(frame.index == 77, -2)), "negative.parquet")
    message = hr.fails(3, "train", "negative.parquet", "--target", "y", *EXPOSURE)
    assert all(words in message for words in ("negative.parquet", "row 78", "years", "-2 is negative"))
    assert "not a column of numbers" in hr.fails(2, *train, "--exposure", "region")
    assert "is the target" in hr.fails(2, *train, "--exposure", "y")
    assert "poisson" in hr.fails(2, *train, *EXPOSURE, "--loss", "huber")
    hr.json(*train, *EXPOSURE)
    assert "years" in hr.fails(3, "evaluate", "model.hrm", save(frame.drop(columns="years"), "without.parquet"))
    assert "years" in hr.fails(3, "predict", "model.hrm", "without.parquet", "-o", "out.csv")


@pytest.mark.parametrize("model", LEARNERS)
def test_an_update_keeps_the_exposure(hr, model):
    hr.train(save(amounts(1, with_years=True)[0], "t.parquet"), *EXPOSURE, "--model", model)
    new, mean = amounts(1, seed=1, with_years=True)
    # These policies are ten times as long, at the same rates.
    save(new.assign(years=10 * new.years, y=np.random.default_rng(2).poisson(10 * mean)), "new.parquet")
    assert hr.json("train", "new.parquet", "--init", "model.hrm")["exposure"] == "years"
    assert (hr.predict("new.parquet").prediction / (10 * mean) - 1).abs().mean() < 0.1
    assert "years" in hr.fails(2, "train", "new.parquet", "--init", "model.hrm", "--exposure", "x")


@pytest.mark.parametrize(
    ("model", "options", "metric"),
    [
        ("linear", [*EXPOSURE, "--loss", "tweedie"], "deviance"),
        ("linear", ["--loss", QUANTILES], "pinball"),
        ("linear", ["--loss", "huber"], "huber"),
    ],
    ids=["tweedie", "quantile", "huber"],
)
def test_a_gpu_and_a_cluster_give_the_score_of_one_cpu(hr, cluster, model, options, metric):
    data = save_parts(amounts(1.5, 12_000, with_years=True)[0], "data", 4)
    command = [data, *options, "--model", model, "--epochs", 1]
    wanted = pytest.approx(hr.train(*command)["metrics"][metric], rel=0.01)
    assert hr.train(*command, "--device", "cuda", env=SIMULATED_GPU)["metrics"][metric] == wanted
    assert hr.train(*command, "--scheduler", cluster.address)["metrics"][metric] == wanted


def spending(seed=0):
    """Labels that are 0 for half of the rows, so that a line through them goes below 0."""
    rng = np.random.default_rng(seed)
    frame = inputs(rng, 2000)
    return frame.assign(y=np.maximum(50 * frame.x + rng.normal(0, 5, 2000), 0))


@pytest.mark.parametrize("options", [["--model", model] for model in LEARNERS] + [["--loss", QUANTILES]], ids=str)
def test_a_target_that_is_never_negative_is_never_predicted_negative(hr, options):
    test = spending(1)
    result, got = scored(hr, spending(), test, *options)
    assert got.to_numpy().min() >= 0 and result["floor"] == 0
    assert result["metrics"]["mae"] == pytest.approx(mean_absolute_error(test.y, got.prediction), rel=1e-4)


def test_the_squared_loss_by_name_has_no_floor(hr):
    floored = scored(hr, spending(), spending(1))[1].prediction
    result, got = scored(hr, spending(), spending(1), "--loss", "squared")
    assert got.prediction.min() < -10 and "floor" not in result
    np.testing.assert_allclose(floored, got.prediction.clip(0), atol=1e-3)


@pytest.mark.parametrize("model", ["linear", "trees"])
def test_an_update_with_negative_labels_lifts_the_floor(hr, model):
    hr.train(save(spending(), "t.parquet"), "--model", model)
    assert hr.json("train", save(spending(1), "same.parquet"), "--init", "model.hrm")["floor"] == 0
    refunds = spending(2).assign(y=lambda frame: frame.y - 30)
    assert "floor" not in hr.json("train", save(refunds, "refunds.parquet"), "--init", "model.hrm")
    assert hr.predict("refunds.parquet").prediction.min() < -15


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        ("hubber", "huber"),
        ("gamma:2", "has no parameter"),
        ("tweedie:2", "--loss gamma"),
        ("tweedie:x", "tweedie:1.5"),
        ("quantile:0.5,1", "not between 0 and 1"),
        ("quantile:nan", "not between 0 and 1"),
    ],
)
def test_a_badly_written_loss_is_explained(hr, loss, words):
    assert words in hr.fails(2, "train", save(spending(), "t.parquet"), "--target", "y", "--loss", loss)


def test_labels_that_a_loss_cannot_take_are_explained(hr):
    message = hr.fails(3, "train", save(spending(), "zeros.parquet"), "--target", "y", "--loss", "gamma")
    assert "zeros.parquet" in message and "--loss tweedie" in message
    train = ["train", save(readings()[0], "signed.parquet"), "--target"]
    assert "no label below 0" in hr.fails(3, *train, "y", "--loss", "tweedie")
    assert "is text" in hr.fails(2, *train, "region", "--loss", "huber")


EXPORTED = {
    "floor": (spending, []),
    "absolute": (lambda: readings()[0], ["--loss", "absolute"]),
    "quantile": (lambda: readings(600)[0], ["--loss", "quantile:0.1,0.48,0.5,0.9"]),
    "gamma": (lambda: amounts(2)[0], ["--loss", "gamma"]),
    "exposure": (lambda: amounts(1.5, with_years=True)[0], ["--loss", "tweedie", *EXPOSURE]),
}


@pytest.mark.parametrize(
    ("model", "case"),
    [("linear", case) for case in EXPORTED] + [("trees", "quantile"), ("trees", "exposure"), ("mlp", "gamma")],
)
def test_onnx_carries_the_link(hr, model, case):
    make, options = EXPORTED[case]
    frame = make()
    hr.train(save(frame, "t.parquet"), "--model", model, *options, *(["--param", "rounds=30"] * (model == "trees")))
    exported = hr.json("export", "model.hrm", "-o", "m.onnx")
    frame["x"] *= 2
    if case == "exposure":
        frame.loc[:2, "years"] = [np.nan, -1, 0]
    feed = {name: frame[[name]].to_numpy(object if name == "region" else float) for name in exported["inputs"]}
    got = onnxruntime.InferenceSession("m.onnx").run(exported["outputs"], feed)
    wanted = hr.predict(save(frame, "asked.parquet"))
    assert exported["outputs"] == list(wanted)
    np.testing.assert_allclose(np.hstack(got), wanted, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("case", EXPORTED)
def test_xgboost_carries_the_link_and_a_warning_says_what_is_left_to_do(hr, case):
    make, options = EXPORTED[case]
    frame = make()
    hr.train(save(frame, "t.parquet"), "--model", "trees", "--param", "plain=true,rounds=30", *options)
    left_to_do = warnings(hr.json("export", "model.hrm", "--format", "xgboost", "-o", "m.json"))
    got = xgboost_predictions("m.json", xgboost_rows("m.json", frame))
    if "floor_not_applied" in left_to_do:
        got = got.clip(0)
    if "quantiles_not_sorted" in left_to_do:
        got = np.sort(got)
    if "exposure_not_applied" in left_to_do:
        got = got * frame[["years"]].to_numpy()
    np.testing.assert_allclose(got, hr.predict("t.parquet").iloc[:, -got.shape[1] :], rtol=1e-4, atol=1e-3)


def test_a_quantile_of_intermittent_demand_is_exactly_zero(hr):
    rng = np.random.default_rng(0)
    x = rng.normal(size=10_000)
    frame = pd.DataFrame({"x": x, "y": np.where(rng.random(len(x)) < 0.7, 0, rng.poisson(np.exp(1 + 0.5 * x)))})
    result = hr.train(save(frame, "t.parquet"), "--loss", QUANTILES, "--model", "trees")
    assert result["metrics"]["coverage"] > 0.87
    got = hr.predict("t.parquet")
    assert (got["quantile_0.1"] == 0).mean() > 0.99
    hr.json("export", "model.hrm", "-o", "m.onnx")
    [exported] = onnxruntime.InferenceSession("m.onnx").run(["quantile_0.1"], {"x": x[:, None]})
    assert ((exported.ravel() == 0) == (got["quantile_0.1"] == 0)).mean() > 0.999
