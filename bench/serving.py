"""Measure `headrace serve` beside FastAPI, and what its batching and cache do. wrk is the load for all.

Each request is one row. The load generator shares the machine with the server.
"""

import argparse
import contextlib
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

HERE = Path(__file__).resolve().parent
HEADRACE = HERE.parent / "build/bin/headrace"
WRK = Path(sys.executable).with_name("wrk")
MILLISECONDS = {"us": 1e-3, "ms": 1, "s": 1e3}
DIFFERENT_ROWS = 300_000  # More than the default cache holds.


@contextlib.contextmanager
def running(*command: object) -> Iterator[tuple[str, int]]:
    """The URL and the process of a server whose last argument is its port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    process = subprocess.Popen([*map(str, command), str(port)], cwd=HERE)
    try:
        while process.poll() is None:
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/", timeout=60)
            except urllib.error.HTTPError:
                break
            except OSError:
                time.sleep(0.1)
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        process.terminate()
        process.wait()


def cpu_seconds(process: int) -> float:
    """With that of its children."""
    ticks = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    children = subprocess.run(["pgrep", "-P", str(process)], capture_output=True).stdout.split()
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(cpu_seconds(int(child)) for child in children)


def load(url: str, server: int, bodies: Path | None, seconds: int) -> tuple[float, float, float]:
    """From 64 connections, after a warm-up: requests a second, p99 in ms, and the server's CPU time for each in us."""
    script = ["--script", HERE / "requests.lua", url, "--", bodies] if bodies else [url]
    for duration in (1, seconds):
        before = cpu_seconds(server)
        report = subprocess.check_output(
            [WRK, "-t1", "-c64", f"-d{duration}s", "--timeout", "30s", "--latency", *map(str, script)], text=True
        )
    rate, p99 = re.search(r"Requests/sec: +([\d.]+)", report), re.search(r"99% +([\d.]+)(\w+)", report)
    if not rate or not p99 or "Non-2xx" in report or "Socket errors" in report:
        sys.exit(report)
    return (
        float(rate[1]),
        float(p99[1]) * MILLISECONDS[p99[2]],
        (cpu_seconds(server) - before) * 1e6 / float(rate[1]) / seconds,
    )


def write_bodies(rows: pd.DataFrame, folder: Path) -> None:
    numbers = rows.select_dtypes("number").columns
    widest = rows[numbers].nunique().idxmax()
    different = rows.sample(DIFFERENT_ROWS, replace=True, random_state=0).assign(**{widest: range(DIFFERENT_ROWS)})
    records = different.to_dict("records")
    (folder / "different").write_text("".join(json.dumps([record]) + "\n" for record in records))
    (folder / "repeated").write_text("".join(json.dumps([record]) + "\n" for record in records[:1000]))
    datatypes = {name: "FP64" if name in numbers else "BYTES" for name in rows}
    with (folder / "tensors").open("w") as file:
        for record in records:
            inputs = [{"name": n, "shape": [1, 1], "datatype": datatypes[n], "data": [v]} for n, v in record.items()]
            print(json.dumps({"inputs": inputs}, separators=(",", ":")), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="where the models and the requests go")
    parser.add_argument("data", type=Path, help="a CSV file with a binary target, such as Adult's training rows")
    parser.add_argument("--target", default="income")
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    folder, data = args.dir.resolve(), args.data.resolve()
    (folder / "models").mkdir(parents=True, exist_ok=True)
    for kind in ("linear", "trees", "mlp", "auto"):
        options = ["--target", args.target, "--model", kind, "--no-cache", "--quiet"]
        subprocess.check_call([HEADRACE, "train", data, *options, "-o", folder / f"models/{kind}.hrm"])
    write_bodies(pd.read_csv(data, skipinitialspace=True).drop(columns=args.target), folder)

    runs = {
        "health": ("", "/v2/health/live", None),
        "linear": ("", "/predict/linear", "different"),
        "linear, no cache": ("--no-cache", "/predict/linear", "different"),
        "linear, as tensors": ("", "/v2/models/linear/infer", "tensors"),
    }
    for kind in ("trees", "mlp"):
        runs |= {
            f"{kind}, no batching or cache": ("--max-batch 1 --no-cache", f"/predict/{kind}", "different"),
            f"{kind}, no cache": ("--no-cache", f"/predict/{kind}", "different"),
            f"{kind}, no cache, 1 ms delay": ("--no-cache --batch-delay 1ms", f"/predict/{kind}", "different"),
            kind: ("", f"/predict/{kind}", "different"),
            f"{kind}, repeated rows": ("", f"/predict/{kind}", "repeated"),
        }
    figures: dict[str, list[tuple[float, float, float]]] = {name: [] for name in [*runs, "FastAPI"]}
    for _ in range(args.repeats):
        for name, (flags, path, bodies) in runs.items():
            serve = [HEADRACE, "serve", folder / "models", "--quiet", "--grpc-port", 0, *flags.split(), "--http-port"]
            with running(*serve) as (url, server):
                figures[name].append(load(url + path, server, folder / bodies if bodies else None, args.seconds))
    with running(sys.executable, "fastapi_peer.py", data, args.target) as (url, server):
        time.sleep(5)  # For its second worker.
        figures["FastAPI"] = [
            load(url + "/predict/linear", server, folder / "repeated", args.seconds) for _ in range(args.repeats)
        ]

    rates = {}
    print("| Run | Requests a second | p99, ms | Server's CPU, us a request |\n| --- | ---: | ---: | ---: |")
    for name, repeats in figures.items():
        rates[name], p99, cpu = map(statistics.median, zip(*repeats, strict=True))
        print(f"| {name} | {rates[name]:,.0f} | {p99:.2f} | {cpu:.1f} |")
    print("\n| Ratio | Measured | At least | Met |\n| --- | ---: | ---: | --- |")
    targets = [(ours, "FastAPI", 20.0) for ours in ("linear", "linear, as tensors")]
    targets += [(ours, "health", 0.5) for ours in ("linear", "linear, as tensors")]
    targets += [(kind, f"{kind}, no cache", 0.9) for kind in ("linear", "trees", "mlp")]
    for ours, other, least in targets:
        ratio = rates[ours] / rates[other]
        print(f"| {ours} / {other} | {ratio:.2f} | {least} | {'yes' if ratio >= least else 'NO'} |")


if __name__ == "__main__":
    main()
