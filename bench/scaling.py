"""The suites for threads, for 100 million rows, and for tables of other shapes and sizes."""

import contextlib
import json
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
    large = bench.data / "large"
    if not (large / "truth.json").exists():
        subprocess.check_call([sys.executable, HERE / "clicks.py", large, "--rows", "100000000", "--files", "200"])
        time.sleep(SETTLING_SECONDS)
    files = sorted((large / "train").iterdir())
    options = ["--target", "label", *ONCE, "--memory", "512MiB", "--cache-dir", bench.cache, "-o", bench.model]
    cold: dict[int, Measure] = {}
    for millions in (1, 10, 30, 100):
        bench.clear_cache()
        preload(*files[: 2 * millions])
        cold[millions] = bench.record(
            f"{millions}M rows, cold", run_headrace("train", *files[: 2 * millions], *options)
        )
    points = {millions * 10**6: [run.seconds, run.peak_mib] for millions, run in cold.items()}
    (bench.data / "rows.json").write_text(json.dumps(points))
    bench.targets += [
        ("100M rows: times the time of 10M", cold[100].seconds / cold[10].seconds, "<=", 12),
        ("100M rows: times the peak of 10M", cold[100].peak_mib / cold[10].peak_mib, "<=", 1.1),
    ]
    with memory_cap() as group:
        if group is None:
            print("No cgroup can be made here, so there is no run under a cap.")
            return
        capped = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group]
        evict(bench.cache)
        reading = bench.record("reading its cache, capped", run_process(*capped, *PEERS, "read", bench.cache))
        evict(bench.cache)
        warm = bench.record(
            "100M rows, warm, capped", run_process(*capped, HEADRACE, "train", *files, *options, "--json", "--quiet")
        )
        bench.targets.append(("Capped: share of the speed of reading", reading.seconds / warm.seconds, ">=", 0.7))


def dense(bench: Recorder) -> None:
    folder = bench.data / "dense"
    if not folder.exists():
        subprocess.check_call([*PEERS, "make", str(folder)])
        time.sleep(SETTLING_SECONDS)
    command = ["train", folder / "train", "--target", "y", *ONCE, "--memory", "512MiB", "--cache-dir", bench.cache]
    for state, before in (("cold", bench.clear_cache), ("warm", lambda: None)):
        runs = []
        for _ in range(bench.repeats):
            before()
            preload(folder / "train", bench.cache)
            runs.append(run_headrace(*command, "-o", bench.model))
        rmse = run_headrace("evaluate", bench.model, folder / "test.parquet", "--no-cache").report["metrics"]["rmse"]
        bench.record(f"dense, {state}: RMSE {rmse:.4f}", median_run(runs))
    for name in ("decode", "sklearn", "vw-text", "vw-cold", "vw-warm"):
        run = run_process(*PEERS, name, folder)
        seconds, rmse = run.report
        bench.record(f"dense, {name}" + (f": RMSE {rmse:.4f}" if rmse else ""), Measure(seconds, run.peak_mib))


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
