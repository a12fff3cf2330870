"""The suite for losses and explanations: contributions against XGBoost's, and scores against LightGBM's."""

import os
import sys
import time
from pathlib import Path

import trees
from measuring import HERE, SETTLING_SECONDS, Measure, Recorder, median_run, preload, run_headrace, run_process

PEERS = (sys.executable, HERE / "loss_peers.py")
ROUNDS = 200
EXPLAINED_ROWS = 50_000

CLAIMS = ["--target", "ClaimNb", "--exposure", "Exposure", "--drop", "IDpol"]
# For each case of loss_peers.py: its table, the options of `train`, and those of `predict`.
CASES = {
    "poisson": ("fremtpl2", CLAIMS, []),
    "monotone": ("fremtpl2", [*CLAIMS, "--monotone", "BonusMalus=+"], []),
    "quantiles": ("california", ["--target", "MedHouseVal", "--loss", "quantile:0.1,0.5,0.9"], []),
    "interval": ("california", ["--target", "MedHouseVal"], ["--interval", "0.9"]),
    "ranking": ("protein", ["--target", "target", "--group", "BLOCK_ID", "--drop", "EXAMPLE_ID"], []),
}


def explaining(bench: Recorder) -> None:
    """headrace's time is that of the whole command, from Parquet to Parquet. XGBoost's is that of one call."""
    folder, threads = trees.generated(bench, "curves", 1), len(os.sched_getaffinity(0))
    rows, exported, output = (bench.data / name for name in ("explained.parquet", "xgboost.json", "scores.parquet"))
    options = ["--target", "label", "--model", "trees", "--split", "0", "--param", f"plain=true,rounds={ROUNDS}"]
    run_headrace("train", folder / "train", *options, "--cache-dir", bench.cache, "-o", bench.model)
    run_headrace("export", bench.model, "--format", "xgboost", "-o", exported)
    first_rows = f"FROM data LIMIT {EXPLAINED_ROWS}"
    run_headrace("sql", first_rows, folder / "test.parquet", "--cache-dir", bench.cache, "-o", rows)
    time.sleep(SETTLING_SECONDS)

    preload(rows, bench.model)
    command = ["predict", bench.model, rows, "--explain", "--threads", threads, "-o", output]
    ours = bench.record("predict --explain", median_run([run_headrace(*command) for _ in range(bench.repeats)]))
    runs = [run_process(*PEERS, "contributions", exported, rows, output, threads) for _ in range(bench.repeats)]
    calls = [Measure(run.report["seconds"], run.peak_mib, report=run.report) for run in runs]
    peer = bench.record("XGBoost's pred_contribs", median_run(calls))
    bench.targets += [
        ("Explaining: times as fast as XGBoost", peer.seconds / ours.seconds, ">=", 3),
        ("Explaining: largest difference", peer.report["largest_difference"], "<=", 1e-4),
    ]


def scores_of(bench: Recorder, case: str, tables: Path) -> dict[str, dict[str, float]]:
    """Returns each contender's scores on the test rows."""
    table, training, predicting = CASES[case]
    folder, output = tables / table, bench.data / "scores.parquet"
    options = ["--model", "trees", "--split", "0", "--cache-dir", bench.cache, "-o", bench.model]
    run_headrace("train", folder / "train.parquet", *training, *options)
    run_headrace("predict", bench.model, folder / "test.parquet", *predicting, "-o", output)
    scores: dict[str, dict[str, float]] = run_process(*PEERS, case, folder, output).report
    for who, values in scores.items():
        listed = ", ".join(f"{name} {value:.5f}" for name, value in values.items())
        print(f"{table}, {case}, {who}: {listed}", file=sys.stderr, flush=True)
    return scores


def against_lightgbm(bench: Recorder) -> None:
    tables = Path(os.environ.get("HEADRACE_TEST_DATA", HERE.parents[1] / "shared/data")) / "tables"
    if not all((tables / table).exists() for table, _, _ in CASES.values()):
        print("The fremtpl2, california and protein tables are absent: set HEADRACE_TEST_DATA.")
        return
    scores = {case: scores_of(bench, case, tables) for case in CASES}
    for case, name in (("poisson", "deviance"), ("monotone", "deviance"), ("quantiles", "pinball")):
        ratio = scores[case]["trees"][name] / scores[case]["LightGBM"][name]
        bench.targets.append((f"{case}: {name}, times LightGBM's", ratio, "<=", 1.005))
    coverage = scores["interval"]["trees"]["coverage"]
    ndcg = {who: values["ndcg"] for who, values in scores["ranking"].items()}
    ours = ndcg.pop("trees")
    bench.targets += [
        ("90% interval: coverage, at least", coverage, ">=", 0.88),
        ("90% interval: coverage, at most", coverage, "<=", 0.92),
        ("ranking: NDCG, less LightGBM's better one", ours - max(ndcg.values()), ">=", -0.01),
    ]


def suite(bench: Recorder) -> None:
    explaining(bench)
    against_lightgbm(bench)
