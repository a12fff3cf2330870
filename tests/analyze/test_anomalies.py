import json

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import LocalOutlierFactor
from support import save, save_parts, table, warnings

import headrace


def flagged(hr, data, *options):
    result = hr.json("anomalies", data, "-o", "flagged.parquet", *options)
    return pd.read_parquet("flagged.parquet"), result


def scores_by(method, values):
    low, median, high = values.quantile([0.25, 0.5, 0.75])
    if method == "zscore":
        return (values - values.mean()).abs() / values.std()
    if method == "iqr":
        return np.maximum(low - values, values - high).clip(lower=0) / (high - low)
    return (values - median).abs() / (1.4826 * (values - median).abs().median())


@pytest.mark.parametrize(("method", "threshold"), [("zscore", 3), ("iqr", 1.5), ("mad", 3.5)])
def test_thresholds_follow_their_formulas_and_name_the_column(hr, method, threshold):
    frame = table().drop(columns="y")
    frame.loc[5, "count"], frame.loc[9, "gappy"] = 900, -30
    rows, result = flagged(hr, save_parts(frame, "parts", 3), "--method", method)
    wanted = frame.drop(columns="city").apply(lambda values: scores_by(method, values))
    pd.testing.assert_frame_equal(rows[list(frame)], frame)
    np.testing.assert_allclose(rows.score, wanted.max(axis=1), rtol=1e-4)
    assert list(rows.anomaly) == list(rows.score > threshold) and result["anomalies"] == rows.anomaly.sum()
    assert list(rows.column[rows.anomaly == 1]) == list(wanted.idxmax(axis=1)[rows.anomaly == 1])
    assert list(rows.column[[5, 9]]) == ["count", "gappy"]


def test_a_rate_flags_just_that_share_even_among_ties(hr):
    path = save(table(1000), "rows.csv")
    rows, _ = flagged(hr, path, "--columns", "count", "--rate", 0.07)
    assert rows.anomaly.sum() == 70 and rows.score[rows.anomaly == 1].min() >= rows.score[rows.anomaly == 0].max()
    rows, _ = flagged(hr, path, "--columns", "x", "--threshold", 1)
    assert list(rows.anomaly) == list(rows.score > 1)
    assert "one of them" in hr.fails(2, "anomalies", path, "-o", "a.csv", "--rate", 0.1, "--threshold", 2)
    assert "neither numbers" in hr.fails(2, "anomalies", path, "-o", "a.csv", "--columns", "city")


@pytest.mark.parametrize("scales", [True, False])
def test_density_is_scikit_learns_where_the_sample_is_the_table(hr, scales):
    points = np.random.default_rng(0).normal(size=(3000, 4)) * [1, 5, 0.2, 1]
    points[:1000] = points[:1000] / 10 + 3
    frame = pd.DataFrame(points, columns=list("abcd"))
    rows, _ = flagged(hr, save(frame, "rows.parquet"), "--method", "density", *([] if scales else ["--no-scaling"]))
    reference = LocalOutlierFactor(20).fit(points / points.std(axis=0) if scales else points)
    np.testing.assert_allclose(rows.score, -reference.negative_outlier_factor_, rtol=1e-6)


def test_density_scores_every_row_against_a_sample(hr):
    angles = np.random.default_rng(0).random(60_000) * 2 * np.pi
    noise = np.random.default_rng(1).normal(1, 0.02, 60_000)
    frame = pd.DataFrame({"a": np.cos(angles) * noise, "b": np.sin(angles) * noise})
    frame.loc[41_234] = 0  # The ring's centre, which no threshold on a column would flag.
    folder = save_parts(frame, "parts", 3)
    rows, _ = flagged(hr, folder, "--method", "density", "--sample-rows", 2000)
    assert rows.score.notna().all() and rows.score.idxmax() == 41_234
    again, _ = flagged(hr, folder, "--method", "density", "--sample-rows", 2000, "--threads", 1, "--no-cache")
    pd.testing.assert_frame_equal(again, rows)


def test_seasonal_hits_as_many_nab_windows_as_the_better_baseline(hr, shared):
    hits, baseline = 0, 0
    for series in json.loads((shared / "nab/windows.json").read_text()).values():
        rows, _ = flagged(hr, shared / series["file"], "--method", "seasonal", "--rate", 0.005)
        times = pd.to_datetime(rows.timestamp[rows.anomaly == 1])
        assert len(times) == series["flagged"]
        hits += sum(times.between(*window).any() for window in series["windows"])
        baseline += max(each["windows_hit"] for each in series["baseline"].values())
    assert hits >= baseline


def series(seed=0, points=24 * 70):
    hours = np.arange(points)
    usual = 100 + 30 * np.sin(hours * 2 * np.pi / 24) + 15 * (hours // 24 % 7 >= 5) + hours / 100
    return pd.DataFrame(
        {
            "at": pd.Timestamp("2026-01-05") + pd.to_timedelta(hours, "h"),
            "load": usual + np.random.default_rng(seed).normal(size=points),
        }
    ), usual


@pytest.mark.parametrize("seed", range(3))
def test_a_spike_inside_the_range_is_found_with_what_was_expected(hr, seed):
    frame, usual = series(seed)
    trough = 24 * (30 + seed) + 18
    frame.loc[trough, "load"] += 20
    assert frame.load.quantile(0.1) < frame.load[trough] < frame.load.quantile(0.9)
    rows, result = flagged(hr, save(frame, "load.csv"), "--method", "seasonal")
    assert list(rows.index[rows.anomaly == 1]) == [trough] and rows.kind[trough] == "spike"
    assert rows.expected[trough] == pytest.approx(usual[trough], abs=2)
    assert sorted(period["length"] for period in result["periods"])[-1] == 7 * 86400


def test_a_level_shift_is_flagged_once_where_it_starts(hr):
    frame, usual = series()
    frame.loc[1000:, "load"] += 12
    rows, _ = flagged(hr, save(frame, "load.csv"), "--method", "seasonal")
    assert rows.kind.dropna().to_dict() == {1000: "level_shift"}
    assert rows.expected[1000] == pytest.approx(usual[1000], abs=2)


@pytest.mark.parametrize("period", [7, 37, 50.5])
def test_a_period_is_found_without_a_calendar(hr, period):
    steps = np.arange(3000)
    values = 10 * np.sin(steps * 2 * np.pi / period) + np.random.default_rng(0).normal(size=3000) / 2
    values[1500] -= np.sign(values[1500]) * 8
    rows, result = flagged(hr, save(pd.DataFrame({"v": values}), "v.csv"), "--method", "seasonal")
    assert result["periods"][0]["length"] == pytest.approx(period, rel=0.002) and rows.score.idxmax() == 1500


def test_noise_has_no_period_and_no_anomaly(hr):
    frame = pd.DataFrame({"v": np.random.default_rng(0).normal(size=5000)})
    _, result = flagged(hr, save(frame, "v.csv"), "--method", "seasonal")
    assert result["periods"] == [] and result["anomalies"] == 0


def test_many_series_with_gaps_repeats_and_no_order(hr):
    parts = []
    for number in range(6):
        frame = series(number)[0].assign(host=f"h{number}", is_odd=False)
        frame.loc[700 + number, ["load", "is_odd"]] = frame.load[700 + number] + 25, True
        frame = pd.concat([frame.drop(range(200, 290)).drop(range(901, 1600, 7)), frame.iloc[400:410]])
        parts.append(frame.assign(load=frame.load * 10**number))
    frame = pd.concat([*parts, parts[0].iloc[:2].assign(host="short")]).sample(frac=1, random_state=0)
    folder = save_parts(frame, "parts", 3)
    rows, result = flagged(hr, folder, "--method", "seasonal", "--by", "host")
    assert list(rows.host) == list(frame.host) and list(rows.anomaly) == list(frame.is_odd)
    assert result["series"] == 7 and "2 rows have no score" in warnings(result)["unscored_rows"]
    again, _ = flagged(hr, folder, "--method", "seasonal", "--by", "host", "--threads", 1, "--no-cache")
    pd.testing.assert_frame_equal(again, rows)


def test_series_that_outgrow_the_budget_are_sorted_on_disk(hr):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": np.arange(1_500_000) // 500, "k": np.arange(1_500_000) % 500})
    frame["v"] = rng.normal(size=len(frame))
    frame.loc[777_777, "v"] = 20
    options = ["--method", "seasonal", "--time", "t", "--by", "k", "--period", 10, "--memory", "192MiB"]
    assert hr.peak_mib("anomalies", save(frame, "rows.parquet"), "-o", "out.parquet", *options) < 192
    assert pd.read_parquet("out.parquet").score.idxmax() == 777_777


def test_python_returns_the_same_rows_and_an_input_column_keeps_its_name(hr):
    frame = table().rename(columns={"x": "score"})
    rows, result = flagged(hr, save(frame, "rows.parquet"), "--where", "y = 1")
    assert list(rows.score) == list(frame.score[frame.y == 1]) and "score_" in warnings(result)["renamed_column"]
    with pytest.warns(headrace.HeadraceWarning):
        returned = headrace.anomalies(frame, where="y = 1", no_cache=True).to_pandas()
    pd.testing.assert_frame_equal(returned, rows)


@pytest.mark.parametrize("method", ["zscore", "density"])
def test_the_largest_number_is_an_outlier(hr, method):
    frame = pd.DataFrame({"x": [*np.random.default_rng(0).normal(size=1000), 1e308]})
    rows, _ = flagged(hr, save(frame, "data.parquet"), "--method", method)
    assert rows.score.idxmax() == 1000 and rows.anomaly[1000] == 1


@pytest.mark.parametrize("gap", [30, 500, 1000])
def test_a_gap_adds_no_period(hr, gap):
    frame, _ = series(points=24 * 60 + gap)
    frame["load"] = 10 * np.sin(frame.index * 2 * np.pi / 24) + np.random.default_rng(0).normal(size=len(frame))
    _, result = flagged(hr, save(frame.drop(range(700, 700 + gap)), "data.csv"), "--method", "seasonal")
    assert [each["length"] for each in result["periods"]] == [86400]


def test_a_straight_line_has_no_period(hr):
    frame, _ = series()
    assert flagged(hr, save(frame.assign(load=frame.index / 10), "a.csv"), "--method", "seasonal")[1]["periods"] == []


@pytest.mark.parametrize("period", ["24", "100d"])
def test_a_period_that_cannot_be_fitted_is_warned_of(hr, period):
    _, result = flagged(hr, save(series()[0], "data.csv"), "--method", "seasonal", "--period", period)
    assert "unfit_period" in warnings(result)


def test_a_frames_index_of_times_is_used(hr):
    frame, _ = series()
    frame.loc[500, "load"] += 25
    rows = headrace.anomalies(frame.sample(frac=1, random_state=0).set_index("at"), method="seasonal").to_pandas()
    assert rows["at"][rows.score.idxmax()] == frame["at"][500]


def test_a_threshold_that_flags_too_much_is_warned_of_and_a_rate_flags_no_zero(hr):
    data = save(pd.DataFrame({"x": np.arange(1000) % 6 // 5}), "data.csv")
    assert "--rate" in warnings(flagged(hr, data)[1])["many_anomalies"]
    rows, _ = flagged(hr, data, "--rate", 0.5)
    assert (rows.anomaly == rows.x).all()
