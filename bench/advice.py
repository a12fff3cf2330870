"""The suites that check the verdicts' advice, and plan's estimates, against real jobs."""

import contextlib
import json
import os
import socket
import socketserver
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator

from measuring import PYTHON, Measure, Recorder, preload, run_headrace

STREAM_BYTES_PER_SECOND = 10e6
UPLOAD = """
import sys, pyarrow.fs as fs, time
store = fs.S3FileSystem(endpoint_override=sys.argv[1], allow_bucket_creation=True)
for _ in range(100):
    try:
        store.create_dir("bucket")
        break
    except OSError:
        time.sleep(0.2)
for path in sys.argv[2:]:
    fs.copy_files(path, "bucket/" + path.split("/")[-1], destination_filesystem=store)
"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def running(*command: object) -> Iterator[None]:
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def slow_bucket(bench: Recorder) -> Iterator[str]:
    """Eight of the files in MinIO, behind a proxy that limits each connection, as a distant store does."""
    port = free_port()

    def pass_on(source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while piece := source.recv(1 << 18):
                time.sleep(len(piece) / STREAM_BYTES_PER_SECOND)
                sink.sendall(piece)
            sink.shutdown(socket.SHUT_WR)

    class Proxy(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", port)) as store:
                threading.Thread(target=pass_on, args=(self.request, store), daemon=True).start()
                pass_on(store, self.request)

    proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy)
    proxy.daemon_threads = True
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    os.environ.update(dict.fromkeys(["MINIO_ROOT_USER", "AWS_ACCESS_KEY_ID"], "benchmark"))
    os.environ.update(dict.fromkeys(["MINIO_ROOT_PASSWORD", "AWS_SECRET_ACCESS_KEY"], "benchmark-secret"))
    os.environ.update(MINIO_BROWSER="off", MINIO_UPDATE="off", MINIO_CI_CD="1", AWS_EC2_METADATA_DISABLED="true")
    os.environ.update(AWS_REGION="us-east-1", AWS_ENDPOINT_URL=f"http://127.0.0.1:{proxy.server_address[1]}")
    with running(PYTHON.with_name("minio"), "server", "--address", f"127.0.0.1:{port}", bench.data / "minio"):
        files = sorted((bench.data / "train").iterdir())[:8]
        subprocess.check_call([sys.executable, "-c", UPLOAD, f"http://127.0.0.1:{port}", *files])
        yield "s3://bucket/"
    proxy.shutdown()


def followed(options: dict[str, object], advice: dict[str, str]) -> dict[str, object]:
    words = advice["options"].split()
    kept = {flag: value for flag, value in options.items() if flag != advice.get("without")}
    return kept | dict(zip(words[::2], words[1::2], strict=True))


def follow(
    bench: Recorder,
    verdict: str,
    command: list[object],
    options: dict[str, object],
    before: Callable[[], None] = lambda: None,
) -> None:
    def measure(chosen: dict[str, object]) -> Measure:
        words = [word for pair in chosen.items() for word in pair if word is not None]
        runs = []
        for _ in range(2):
            before()
            preload(bench.cache)
            runs.append(run_headrace(*command, *words, "--cache-dir", bench.cache))
        return runs[-1]

    slow = bench.record(f"{verdict}: the job", measure(options))
    profile = slow.report["profile"]
    (bench.data / f"{verdict}.json").write_text(json.dumps({"profile": {"evidence": profile["evidence"]}}, indent=1))
    bench.targets.append((f"{verdict}: it is the verdict", float(profile["verdict"] == verdict), ">=", 1))
    advice = profile["advice"][0]
    change = advice["options"] or f"no {advice.get('without')}"
    quick = bench.record(
        f"  {change}; says {advice.get('seconds_saved', 0):.1f} s less", measure(followed(options, advice))
    )
    bench.targets.append((f"{verdict}: times as fast after its advice", slow.seconds / quick.seconds, ">=", 1.1))


def verdicts(bench: Recorder) -> None:
    """Each job's second run counts, so that a cache is warm if it is allowed."""
    data = bench.data / "train"
    first = sorted(data.iterdir())[:4]
    train: list[object] = ["train", "--target", "label", "--epochs", 1, "-o", bench.model]
    preload(data)
    follow(bench, "compute", [*train, *first, "--model", "mlp"], {"--threads": 1})
    follow(bench, "pipeline", [*train, data], {"--no-cache": None})
    sort = ["sql", "SELECT label, i1, i2, c1, c3, c4 FROM data ORDER BY c3, i1", data, "-o", bench.data / "out.parquet"]
    follow(bench, "shuffle", sort, {"--memory": "320MiB"}, bench.clear_cache)
    with slow_bucket(bench) as bucket:
        follow(bench, "storage", [*train, bucket], {"--no-cache": None})
        follow(bench, "memory", [*train, bucket], {"--memory": "320MiB", "--threads": 8}, bench.clear_cache)
    address, dask = f"127.0.0.1:{free_port()}", [PYTHON, "-m", "dask"]
    with (
        running(*dask, "scheduler", "--host", address, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
        running(*dask, "worker", address, "--host", "127.0.0.1", "--nworkers", 2, "--nthreads", 1, "--no-dashboard"),
    ):
        small: list[object] = [
            "train",
            *first[:2],
            "--target",
            "label",
            "--drop",
            ",".join(f"c{i}" for i in range(1, 27)),
        ]
        follow(bench, "communication", [*small, "-o", bench.model, "--sample", 0.05], {"--scheduler": address})


def plans(bench: Recorder) -> None:
    data, csv, once = bench.data / "train", bench.data / "csv", ["--epochs", 1, "--split", 0]
    jobs: dict[str, list[object]] = {
        "one pass": [data, "--target", "label", *once],
        "default options": [data, "--target", "label"],
        "linear": [data, "--target", "label", "--model", "linear"],
        "from CSV": [csv, "--target", "label", *once],
        "mlp": [data, "--target", "label", "--model", "mlp", *once],
        "trees": [data, "--target", "label", "--model", "trees", "--param", "rounds=20", "--memory", "1GiB"],
        "kmeans": [data, "--model", "kmeans", "--param", "k=8", "--drop", "label"],
        "pca": [data, "--model", "pca", "--drop", "label"],
    }
    for name, job in jobs.items():
        job = [
            *job,
            "--cache-dir",
            bench.cache,
            "-o",
            bench.model,
            *([] if "--memory" in job else ["--memory", "512MiB"]),
        ]
        bench.clear_cache()
        preload(csv if name == "from CSV" else data)
        planned = run_headrace("plan", *job)
        estimate = planned.report["estimate"]
        said = bench.record(
            f"{name}: plan, in {planned.seconds:.1f} s", Measure(estimate["seconds"], estimate["peak_bytes"] / 2**20)
        )
        real = bench.record(f"{name}: train", run_headrace("train", *job))
        bench.targets += [
            (f"plan, {name}: error of the peak", abs(said.peak_mib / real.peak_mib - 1), "<=", 0.25),
            (
                f"plan, {name}: factor off in time",
                max(said.seconds / real.seconds, real.seconds / said.seconds),
                "<=",
                2,
            ),
        ]
