"""predict --interval holds its share of the labels of rows that training never saw."""

import signal

import numpy as np
import pandas as pd
import pytest
from support import fault, save, save_parts, table, warnings

LEARNERS = ["linear", "trees", "mlp", "auto"]


def prices(rows=10_000, seed=0):
    """The noise is skewed, and five times as large at the highest x as at the lowest."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.uniform(-2, 2, rows), "region": rng.choice(list("abcd"), rows)})
    return frame.assign(y=10 * frame.x + 2 * (frame.region == "b") + (3 + frame.x) * rng.gumbel(size=rows))


def bounds(hr, frame, share=0.9, *options):
    return hr.predict(save(frame, "fresh.parquet"), "--interval", share, *options)


def coverage(frame, got):
    return frame.y.between(got.lower, got.upper).mean()


@pytest.mark.parametrize(
    "options",
    [["--model", model] for model in LEARNERS]
    + [["--model", model, "--epochs", 3] for model in ("linear", "mlp")]
    + [["--model", "trees", "--param", "rounds=40"], ["--model", "trees", "--refit"]]
    + [["--loss", "quantile:0.25,0.5,0.75"]],
    ids=str,
)
def test_an_interval_holds_its_share_and_is_wider_where_the_noise_is(hr, options):
    hr.train(save(prices(), "t.parquet"), *options)
    fresh = prices(seed=1)
    half, most = bounds(hr, fresh, 0.5), bounds(hr, fresh)
    assert coverage(fresh, half) == pytest.approx(0.5, abs=0.05)
    assert coverage(fresh, most) == pytest.approx(0.9, abs=0.03)
    assert np.diff([most.lower, half.lower, most.prediction, half.upper, most.upper], axis=0).min() >= 0
    width = most.upper - most.lower
    assert width[fresh.x > 1].mean() > 2 * width[fresh.x < -1].mean()


def with_agents(frame, seed):
    """Adds a category that has about three training rows for each value, and a small effect."""
    agent = np.random.default_rng(seed).integers(0, 2500, len(frame))
    effect = np.random.default_rng(99).normal(0, 2, 2500)[agent]
    return frame.assign(agent=np.char.add("a", agent.astype(str)), y=frame.y + effect)


@pytest.mark.parametrize("options", [["--model", model] for model in LEARNERS] + [["--param", "l2=0"]], ids=str)
def test_a_model_that_overfits_a_large_category_still_holds_its_share(hr, options):
    hr.train(save(with_agents(prices(), 2), "t.parquet"), *options)
    fresh = with_agents(prices(seed=1), 3)
    assert coverage(fresh, bounds(hr, fresh)) == pytest.approx(0.9, abs=0.03)


def test_errors_that_were_measured_on_learned_rows_hold_their_share_or_come_with_a_warning(hr):
    hr.train(save(with_agents(prices(), 2), "t.parquet"), "--model", "mlp", "--epochs", 15)
    fresh = with_agents(prices(seed=1), 3)
    result = hr.json("predict", "model.hrm", save(fresh, "fresh.parquet"), "--interval", 0.9, "-o", "out.parquet")
    is_warned = any("may be too narrow" in message for message in warnings(result).values())
    assert is_warned or coverage(fresh, pd.read_parquet("out.parquet")) > 0.87


@pytest.mark.parametrize("model", ["linear", "trees"])
def test_an_interval_grows_with_the_exposure_and_is_never_negative(hr, model):
    def policies(seed):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame({"x": rng.uniform(-1, 1, 10_000), "years": rng.uniform(0.1, 10, 10_000)})
        return frame.assign(y=rng.gamma(1.5, frame.years * np.exp(frame.x)))

    hr.train(save(policies(0), "t.parquet"), "--model", model, "--loss", "gamma", "--exposure", "years")
    fresh = policies(1)
    got = bounds(hr, fresh)
    assert coverage(fresh, got) == pytest.approx(0.9, abs=0.03) and got.lower.min() >= 0
    for rows in (fresh.years < 3, fresh.years > 7):
        assert coverage(fresh[rows], got[rows]) == pytest.approx(0.9, abs=0.06)
    assert bounds(hr, fresh[:1].assign(years=np.nan)).isna().all(axis=None)


@pytest.mark.parametrize("model", ["linear", "trees"])
def test_the_test_rows_do_not_move_the_bounds(hr, model):
    frame, fresh = prices(3000).assign(held=lambda rows: rows.index % 4 == 0), prices(200, seed=1)
    found = []
    for labels in (frame.y, frame.y.mask(frame.held, 50 * frame.y)):
        hr.train(save(frame.assign(y=labels), "t.parquet"), "--model", model, "--test-where", "held", "--drop", "held")
        found.append(bounds(hr, fresh))
    pd.testing.assert_frame_equal(*found, check_exact=True)


def test_an_update_measures_the_errors_again(hr):
    hr.train(save(prices(3000), "t.parquet"))
    new, fresh = (prices(seed=seed).assign(y=lambda rows: 3 * rows.y - 20 * rows.x) for seed in (1, 2))
    hr.json("train", save(new, "new.parquet"), "--init", "model.hrm")
    assert coverage(fresh, bounds(hr, fresh)) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("model", ["linear", "trees"])
def test_a_resumed_run_gives_the_same_bounds(hr, model):
    command = ["train", save(prices(2000), "t.parquet"), "--target", "y", "--model", model]
    command += ["--param", "rate=0.5"] * (model == "trees")
    hr.json(*command)
    fresh = prices(200, seed=1)
    wanted = bounds(hr, fresh)
    command += ["-o", hr.folder / "model.hrm", "--resume", "--checkpoint-every", 0]
    # It is killed after every few steps, so both before and after the errors are measured.
    kill = fault("kill", 6, "rename", hr.folder / "model.hrm.checkpoint")
    kills = 0
    while (done := hr.run(*command, env=kill)).returncode == -signal.SIGKILL and kills < 50:
        kills += 1
    assert kills >= 2 and done.returncode == 0, done.stderr
    pd.testing.assert_frame_equal(bounds(hr, fresh), wanted, check_exact=True)


@pytest.mark.parametrize("options", [["--epochs", 2], ["--model", "trees", "--param", "rate=0.5"]], ids=str)
def test_a_cluster_measures_the_errors_and_gives_the_bounds(hr, cluster, options):
    hr.train(save_parts(prices(), "data", 4), *options, "--scheduler", cluster.address)
    fresh = prices(seed=1)
    got = bounds(hr, fresh, 0.9, "--scheduler", cluster.address)
    assert coverage(fresh, got) == pytest.approx(0.9, abs=0.03)
    pd.testing.assert_frame_equal(got, bounds(hr, fresh), check_exact=True)


def test_an_interval_that_cannot_be_given_is_refused(hr):
    predict = ["predict", "model.hrm", "t.parquet", "-o", "out.csv", "--interval"]
    hr.train(save(table(), "t.parquet"))
    assert "is for a regression" in hr.fails(2, *predict, 0.9)
    hr.train(save(prices(400), "t.parquet"))
    assert "train on more rows" in hr.fails(2, *predict, 0.999)
    for share in (0, 1, 90):
        assert "--interval" in hr.fails(2, *predict, share)
    hr.train(save(prices(8), "t.parquet"))
    assert "rows" in hr.fails(2, *predict, 0.9)


def test_the_interval_of_a_count_ends_at_whole_numbers_and_holds_zero_where_that_is_usual(hr):
    def counts(seed):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-3, 3, 10_000)
        return pd.DataFrame({"x": x, "y": rng.poisson(np.exp(x))})

    hr.train(save(counts(0), "t.parquet"), "--loss", "poisson")
    fresh = counts(1)
    got = bounds(hr, fresh)
    assert 0.88 < coverage(fresh, got) < 0.94
    assert (got.lower[fresh.x < -1] == 0).all()
    assert (got.lower[fresh.x > 2] > 0).all()
    assert ((got[["lower", "upper"]][fresh.x > 1] % 1) == 0).all(axis=None)


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_after_an_update_the_interval_is_that_of_the_updated_model(hr, model):
    def period(level, noise, seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=10_000)
        return pd.DataFrame({"x": x, "y": level + 3 * x + rng.normal(0, noise, len(x))})

    hr.train(save(period(20, 1, 0), "old.parquet"), "--model", model)
    hr.json("train", save(period(30, 3, 1), "new.parquet"), "--init", "model.hrm")
    fresh = period(30, 3, 2)
    assert coverage(fresh, bounds(hr, fresh)) == pytest.approx(0.9, abs=0.04)
