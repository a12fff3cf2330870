"""The suites for describe and graph."""

import subprocess
import sys
import time
from pathlib import Path

from measuring import HERE, SETTLING_SECONDS, Measure, Recorder, median_run, preload, run_headrace, run_process

PEERS = [sys.executable, str(HERE / "analysis_peers.py")]


def cold_and_warm(bench: Recorder, name: str, source: Path, *command: object, repeats: int) -> Measure:
    """Returns the cold one."""
    runs: dict[str, list[Measure]] = {"cold": [], "warm": []}
    for _ in range(repeats):
        bench.clear_cache()
        for measures in runs.values():
            preload(source, bench.cache)
            measures.append(run_headrace(*command, source, "--memory", "512MiB", "--cache-dir", bench.cache))
    cold, _ = (bench.record(f"{name}, {state}", median_run(measures)) for state, measures in runs.items())
    bench.targets.append((f"{name}: peak MiB", max(run.peak_mib for run in runs["cold"] + runs["warm"]), "<=", 512))
    return cold


def peer(bench: Recorder, name: str, source: Path) -> Measure:
    preload(source)
    run = run_process(*PEERS, name, source)
    return bench.record(name, Measure(run.report, run.peak_mib))


def describe(bench: Recorder) -> None:
    ours = cold_and_warm(bench, "describe", bench.data / "train", "describe", repeats=bench.repeats)
    theirs = peer(bench, "summarize", bench.data / "train")
    bench.targets.append(("describe: times as fast as SUMMARIZE", theirs.seconds / ours.seconds, ">=", 2))


def graph(bench: Recorder) -> None:
    command = ["graph", "--source", "src", "--dest", "dst", "--compute", "pagerank,components"]
    command += ["-o", str(bench.data / "nodes.parquet")]
    for millions in (10, 100):
        folder = bench.data / f"edges-{millions}m"
        if not folder.exists():
            subprocess.check_call([*PEERS, "make-graph", str(folder), str(millions * 10**6), str(millions * 50_000)])
            time.sleep(SETTLING_SECONDS)
        repeats = bench.repeats if millions == 10 else 1
        ours = cold_and_warm(bench, f"graph, {millions}M edges", folder, *command, repeats=repeats)
        if millions == 10:
            theirs = peer(bench, "igraph", folder)
            bench.targets.append(("graph: times as fast as igraph", theirs.seconds / ours.seconds, ">=", 1))
