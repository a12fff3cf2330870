"""One Dask worker for each GPU of this machine."""

import itertools
import logging
import os
import re
import subprocess
from typing import Any

from ._errors import from_engine


def visible_gpus() -> list[str]:
    """The GPUs that this process may use, each as `CUDA_VISIBLE_DEVICES` would name it.

    A GPU that is cut into MIG slices counts as those slices.
    """
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        # CUDA itself stops at the first entry that is no id.
        names = (name.strip() for name in chosen.split(","))
        return list(dict.fromkeys(itertools.takewhile(re.compile(r"\d+|(GPU|MIG)-[\w/-]+").fullmatch, names)))
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return []
    gpus = [re.findall(r"UUID: ([\w/-]+)", lines) for lines in re.split(r"^GPU ", listing, flags=re.MULTILINE)]
    return [name for names in gpus for name in names[1:] or names]


def gpu_cluster(threads: int | None = None) -> Any:
    """Starts a Dask cluster on loopback, with one worker process for each visible GPU.

    Pass `client=cluster.get_client()` and `device="cuda"` to `train`. `threads` is for each worker, and by default
    they share the cores evenly.
    """
    gpus = visible_gpus()
    if not gpus:
        source = "CUDA_VISIBLE_DEVICES" if "CUDA_VISIBLE_DEVICES" in os.environ else "nvidia-smi -L"
        raise from_engine(2, "no_device", f"{source} names no GPU\n  Train without a cluster, on the CPU.")
    import distributed

    options = {
        "host": "127.0.0.1",
        "silence_logs": logging.WARNING,
        "nthreads": threads or max(len(os.sched_getaffinity(0)) // len(gpus), 1),
        "memory_limit": distributed.system.MEMORY_LIMIT // len(gpus),
    }
    return distributed.SpecCluster(
        silence_logs=logging.WARNING,
        scheduler={
            "cls": distributed.Scheduler,
            "options": {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"},
        },
        workers={
            f"gpu-{index}": {"cls": distributed.Nanny, "options": {**options, "env": {"CUDA_VISIBLE_DEVICES": gpu}}}
            for index, gpu in enumerate(gpus)
        },
    )
