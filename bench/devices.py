"""Time each learner on the click log, on several counts of threads and, where there is one, on a GPU.

    devices.py DIR [--threads 2 4 8 16] [--gpu]

DIR is what clicks.py wrote. Each run is a whole process, with a warm cache unless its row says otherwise.
"""

import argparse
import shutil
import statistics
from pathlib import Path

from measuring import run_headrace

SUPERVISED = ["--target", "label", "--split", "0"]
JOBS = {
    "linear": [*SUPERVISED, "--model", "linear", "--epochs", "1"],
    "kmeans": ["--model", "kmeans", "--param", "k=8", "--drop", "label", "--split", "0"],
    "pca": ["--model", "pca", "--param", "components=5", "--drop", "label", "--split", "0"],
    "trees": [*SUPERVISED, "--model", "trees"],
    "mlp": [*SUPERVISED, "--model", "mlp", "--epochs", "1"],
    "auto": SUPERVISED,
}
HAS_GPU_VERSION = ("linear", "kmeans", "pca", "mlp")
SLOW_SECONDS = 4  # A run that takes longer is not repeated.
REPEATS = 3


def measure(data: Path, job: str, name: str, options: list[str], is_cold: bool = False) -> None:
    cache, model = data / "cache", data / "model.hrm"
    runs = []
    for _ in range(REPEATS):
        if is_cold:
            shutil.rmtree(cache, ignore_errors=True)
        runs.append(run_headrace("train", data / "train", *JOBS[job], *options, "--cache-dir", cache, "-o", model))
        if runs[-1].seconds > SLOW_SECONDS:
            break
    scored = run_headrace("evaluate", model, data / "test.parquet", "--no-cache").report["metrics"]
    score = scored.get("log_loss", next(iter(scored.values())))
    seconds, peak = statistics.median(run.seconds for run in runs), max(run.peak_mib for run in runs)
    digest = runs[-1].report["model"]["digest"][:8]
    print(
        f"| {job:<6} | {name:<18} | {seconds:6.2f} | {len(runs)} | {peak:5.0f} | {score:.5f} | {digest} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dir", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--threads", nargs="*", type=int, default=[2, 4, 8, 16])
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--memory", default="4GiB")
    args = parser.parse_args()

    print("| Job | Run | Seconds | Runs | Peak MiB | Score | Digest |")
    budget = ["--memory", args.memory]
    measure(args.dir, "linear", "cold, all threads", budget, is_cold=True)
    for job in args.jobs:
        for threads in args.threads:
            measure(args.dir, job, f"{threads} threads", [*budget, "--threads", str(threads)])
        if args.gpu and job in HAS_GPU_VERSION:
            measure(args.dir, job, "GPU", [*budget, "--device", "cuda"])


if __name__ == "__main__":
    main()
