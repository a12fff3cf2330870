"""The suite for many cores: one and two real cores, and projections to 2 and 32."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from measuring import HERE, SETTLING_SECONDS, Measure, Recorder, preload, run_headrace

CUTS = [["--threads", "1"], ["--threads", "2"], ["--project-cores", "2"], ["--project-cores", "32"]]
JOBS = {
    "linear": ("40m", ["--model", "linear"]),
    "trees": ("40m", ["--model", "trees"]),
    "mlp": ("40m", ["--model", "mlp", "--epochs", "1"]),
    "linear on text": ("reviews", ["--model", "linear"]),
}


def make_tables(data: Path) -> None:
    commands = {"40m": ["clicks.py", "--rows", "40000000", "--files", "80"], "reviews": ["reviews.py", "20000000"]}
    for name, (script, *options) in commands.items():
        if not (data / name / "test.parquet").exists():
            subprocess.check_call([sys.executable, HERE / script, data / name, *options])
            time.sleep(SETTLING_SECONDS)


def seconds_of(run: Measure) -> float:
    """A projection leaves out the start and the end of the process, which are serial."""
    profile = run.report["profile"]
    saved = profile["seconds"] - profile["projection"]["seconds"] if "projection" in profile else 0
    return float(run.seconds - saved)


def cores(bench: Recorder) -> None:
    make_tables(bench.data)
    for name, (table, options) in JOBS.items():
        source = bench.data / table / "train"
        job = ["train", source, "--target", "label", *options, "--memory", "4GiB", "--cache-dir", bench.cache]
        for state in ("cold", "warm"):
            times: list[list[float]] = [[] for _ in CUTS]
            for _ in range(bench.repeats):
                for cut, own_times in zip(CUTS, times, strict=True):
                    if state == "cold":
                        bench.clear_cache()
                    preload(source if state == "cold" else bench.cache)
                    own_times.append(seconds_of(run_headrace(*job, *cut, "-o", bench.model)))
            medians = [statistics.median(own_times) for own_times in times]
            for cut, seconds in zip(CUTS, medians, strict=True):
                bench.record(f"{name}, {state}, {' '.join(cut)}", Measure(seconds, 0))
            one, two, projected_two, projected_many = medians
            bench.targets += [
                (f"{name}, {state}: two cores against one", one / two, ">=", 1.7),
                (f"{name}, {state}: error of the projection", abs(projected_two / two - 1), "<=", 0.1),
                (f"{name}, {state}: 32 projected cores against one", one / projected_many, ">=", 20),
            ]
