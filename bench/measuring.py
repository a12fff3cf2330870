"""What every suite measures with."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
HEADRACE = HERE.parent / "build/bin/headrace"
PYTHON = HERE.parent / ".conda/bin/python"
TORCH_PYTHON = HERE.parent / ".conda-peers/torch/bin/python"
SETTLING_SECONDS = 2.1  # A file that is younger than this is hashed again by every run.


@dataclass
class Measure:
    seconds: float
    peak_mib: float
    log_loss: float | None = None
    report: Any = None


def median_run(runs: Sequence[Measure]) -> Measure:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def preload(*paths: Path) -> None:
    """Put files into the page cache and flush earlier writes, so that no contender waits for the disk."""
    os.sync()
    for path in paths:
        for file in [path] if path.is_file() else [item for item in path.rglob("*") if item.is_file()]:
            with file.open("rb", buffering=0) as stream:
                while stream.read(1 << 22):
                    pass


def run_headrace(*arguments: object) -> Measure:
    return run_process(HEADRACE, *arguments, "--json", "--quiet")


def run_process(*command: object) -> Measure:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE)
    assert process.stdout is not None
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"headrace failed: {output.decode()}")
    return Measure(seconds, usage.ru_maxrss / 1024, report=json.loads(output))


class Recorder:
    def __init__(self, data: Path, repeats: int, millions: int) -> None:
        self.data = data
        self.repeats = repeats
        self.millions = millions  # The rows of the largest table.
        self.cache = data / "cache"
        self.model = data / "model.hrm"
        self.results: dict[str, Measure] = {}
        self.targets: list[tuple[str, float, str, float]] = []

    def record(self, name: str, measure: Measure) -> Measure:
        loss = "" if measure.log_loss is None else f"{measure.log_loss:.5f}"
        print(f"| {name:<36} | {measure.seconds:7.2f} | {measure.peak_mib:8.0f} | {loss:>8} |", flush=True)
        self.results[name] = measure
        return measure

    def peer(self, name: str, *inputs: Path, folder: Path | None = None) -> Measure:
        """Runs one of peers.py on the click log in `folder`, or else on the main one."""
        preload(*inputs)
        python = TORCH_PYTHON if name == "pytorch" else sys.executable
        output = subprocess.check_output([python, HERE / "peers.py", name, folder or self.data])
        result = json.loads(output.splitlines()[-1])
        return self.record(name, Measure(result["seconds"], result["peak_mib"], result.get("log_loss"), result))

    def clear_cache(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)

    def train(
        self,
        name: str,
        source: Path,
        before: Callable[[], None] = lambda: None,
        options: Sequence[str] = ("--epochs", "1", "--split", "0"),
        memory: str = "512MiB",
        test: Path | None = None,
        is_slow: bool = False,
    ) -> Measure:
        """The median time and the highest peak of several runs, and the model's loss on the test file."""
        runs = []
        for _ in range(1 if is_slow else self.repeats):
            before()
            preload(source, self.cache)
            common = ["--target", "label", "--memory", memory, "--cache-dir", self.cache, "-o", self.model]
            runs.append(run_headrace("train", source, *common, *options))
        scored = run_headrace("evaluate", self.model, test or self.data / "test.parquet", "--no-cache")
        seconds = statistics.median(run.seconds for run in runs)
        peak = max(run.peak_mib for run in runs)
        return self.record(name, Measure(seconds, peak, scored.report["metrics"]["log_loss"], runs[-1].report))
