"""The suites for threads, for many rows, and for tables of other shapes and sizes."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import (
    HEADRACE,
    HERE,
    SETTLING_SECONDS,
    Measure,
    Recorder,
    median_run,
    preload,
    run_headrace,
    run_process,
)
from trees import generated

ONCE = ["--epochs", "1", "--split", "0"]
PEERS = [sys.executable, str(HERE / "other_tables.py")]
CAP_BYTES = 768 << 20


def threads(bench: Recorder) -> None:
    for state, before in (("cold", bench.clear_cache), ("warm", lambda: None)):
        one, two = (
            bench.train(
                f"{state}, {count} of 2 threads", bench.data / "train", before, [*ONCE, "--threads", str(count)]
            )
            for count in (1, 2)
        )
        bench.targets.append((f"Two threads against one, {state}", one.seconds / two.seconds, ">=", 1.7))


@contextlib.contextmanager
def memory_cap() -> Iterator[Path | None]:
    """A new cgroup inside this process's own, where that is allowed. It counts the page cache too."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    is_first_version = "memory" in groups
    own = "memory" + groups["memory"] if is_first_version else "." + groups[""]
    folder = Path("/sys/fs/cgroup") / own / f"headrace-{os.getpid()}"
    try:
        folder.mkdir()
        (folder / ("memory.limit_in_bytes" if is_first_version else "memory.max")).write_text(str(CAP_BYTES))
    except OSError:
        yield None
    else:
        yield folder
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()


def evict(folder: Path) -> None:
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def rows(bench: Recorder) -> None:
    files = sorted((generated(bench, "clicks", bench.millions) / "train").iterdir())
    options = ["--target", "label", *ONCE, "--memory", "512MiB", "--cache-dir", bench.cache, "-o", bench.model]
    cold: dict[int, Measure] = {}
    for millions in (1, 10, 30, 100):
        bench.clear_cache()
        preload(*files[: 2 * millions])
        cold[millions] = bench.record(
            f"{millions}M rows, cold", run_headrace("train", *files[: 2 * millions], *options)
        )
    bench.targets += [
        ("100M rows: times the time of 10M", cold[100].seconds / cold[10].seconds, "<=", 12),
        ("100M rows: times the peak of 10M", cold[100].peak_mib / cold[10].peak_mib, "<=", 1.1),
    ]
    with memory_cap() as group:
        if group is None:
            print("No cgroup can be made here, so there is no run under a cap.")
            return
        capped = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group]
        commands = {
            "reading its cache, capped": [*PEERS, "read", bench.cache],
            "100M rows, warm, capped": [HEADRACE, "train", *files[:200], *options, "--json", "--quiet"],
        }
        runs: dict[str, list[Measure]] = {name: [] for name in commands}
        for name in [*commands] * bench.repeats:
            evict(bench.cache)
            runs[name].append(run_process(*capped, *commands[name]))
        reading, warm = (bench.record(name, median_run(runs[name])) for name in commands)
        bench.targets.append(("Capped: share of the speed of reading", reading.seconds / warm.seconds, ">=", 0.8))


def dense(bench: Recorder) -> None:
    folder = bench.data / "dense"
    if not folder.exists():
        subprocess.check_call([*PEERS, "make", str(folder)])
        time.sleep(SETTLING_SECONDS)
    command = ["train", folder / "train", "--target", "y", *ONCE, "--memory", "512MiB", "--cache-dir", bench.cache]
    seconds = {}
    for state, before in (("cold", bench.clear_cache), ("warm", lambda: None)):
        runs = []
        for _ in range(bench.repeats):
            before()
            preload(folder / "train", bench.cache)
            runs.append(run_headrace(*command, "-o", bench.model))
        rmse = run_headrace("evaluate", bench.model, folder / "test.parquet", "--no-cache").report["metrics"]["rmse"]
        seconds[state] = bench.record(f"dense, {state}: RMSE {rmse:.4f}", median_run(runs)).seconds
    for name in ("decode", "sklearn", "vw-text", "vw-cold", "vw-warm"):
        runs = [run_process(*PEERS, name, folder) for _ in range(1 if name.startswith("vw") else bench.repeats)]
        peer = median_run([Measure(run.report[0], run.peak_mib) for run in runs])
        rmse = runs[0].report[1]
        seconds[name] = bench.record(f"dense, {name}" + (f": RMSE {rmse:.4f}" if rmse else ""), peer).seconds
    bench.targets.append(("Dense, cold: share of sklearn's time", seconds["cold"] / seconds["sklearn"], "<=", 0.6))


def adult(bench: Recorder) -> None:
    source = Path(os.environ.get("HEADRACE_TEST_DATA", HERE.parents[1] / "shared/data")) / "adult/train.csv"
    if not source.exists():
        print("The Adult data set is absent: set HEADRACE_TEST_DATA.")
        return
    command = ["train", source, "--target", "income", "--model", "linear", "--split", "0"]
    command += ["--cache-dir", bench.cache, "-o", bench.model]
    preload(source)
    ours = bench.record("adult, warm", median_run([run_headrace(*command) for _ in range(8)][1:]))
    run = run_process(*PEERS, "adult", source)
    theirs = bench.record("adult, scikit-learn's fit", Measure(run.report[0], run.peak_mib))
    bench.targets.append(("adult: share of scikit-learn's fit", ours.seconds / theirs.seconds, "<=", 0.5))
