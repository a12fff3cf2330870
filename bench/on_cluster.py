"""Train on a Dask cluster of one-thread workers on this machine, cold and then warm. run.py starts this.

usage: on_cluster.py DATA CACHE MODEL WORKERS REPEATS
"""

import json
import os
import re
import shutil
import sys
import time
from pathlib import Path
from typing import Any

import distributed

import headrace


def resident_mib(field: str) -> float:
    found = re.search(field + r":\s+(\d+)", Path("/proc/self/status").read_text())
    assert found is not None
    return int(found[1]) / 1024


def use_cache(folder: str, dask_worker: Any) -> None:
    os.environ["HEADRACE_CACHE_DIR"] = f"{folder}/worker-{dask_worker.name}"


def main() -> None:
    data, cache, model, workers, repeats = sys.argv[1:]
    runs: dict[str, list[dict[str, Any]]] = {"cold": [], "warm": []}
    with (
        distributed.LocalCluster(
            n_workers=int(workers), threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.run(use_cache, cache)
        for state in ["cold"] * int(repeats) + ["warm"] * int(repeats):
            if state == "cold":
                shutil.rmtree(cache, ignore_errors=True)
            os.sync()
            start = time.perf_counter()
            options: dict[str, Any] = {
                "model": "linear",
                "epochs": 1,
                "split": 0,
                "memory": "512MiB",
                "output": model,
                "quiet": True,
            }
            report = headrace.train(data, "label", client=client, **options).report
            seconds = time.perf_counter() - start
            peak = max(client.run(resident_mib, "VmHWM").values())
            runs[state].append({"seconds": seconds, "peak_mib": peak, "report": report})
    print(json.dumps(runs))


if __name__ == "__main__":
    main()
