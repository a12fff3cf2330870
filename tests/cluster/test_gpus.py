import os

import pytest
from support import SIMULATED_GPU, save_parts, table, with_users

import headrace

pytestmark = pytest.mark.filterwarnings("ignore::headrace.HeadraceWarning")

LISTING = """GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-5d5ba0d6)
  MIG 3g.20gb     Device  0: (UUID: MIG-c7384736)
  MIG 3g.20gb     Device  1: (UUID: MIG-a28ad590)
GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-4cf8db2d)
"""


@pytest.mark.parametrize(
    ("visible", "gpus"),
    [
        (None, ["MIG-c7384736", "MIG-a28ad590", "GPU-4cf8db2d"]),
        ("2, 0", ["2", "0"]),
        ("MIG-GPU-5d5ba0d6/1/0,GPU-4cf8db2d", ["MIG-GPU-5d5ba0d6/1/0", "GPU-4cf8db2d"]),
        ("1,-1,0", ["1"]),
        ("", []),
    ],
)
def test_the_visible_gpus_are_those_that_cuda_would_use(tmp_path, monkeypatch, visible, gpus):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{LISTING}'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    if visible is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert headrace.visible_gpus() == gpus
    if not gpus:
        with pytest.raises(headrace.UsageError, match="CUDA_VISIBLE_DEVICES names no GPU"):
            headrace.gpu_cluster()


def test_each_gpu_gets_a_worker_and_they_learn_as_cpus_do(hr, monkeypatch):
    settings = {**SIMULATED_GPU, "CUDA_VISIBLE_DEVICES": "3,MIG-a28ad590", "HEADRACE_CACHE_DIR": str(hr.cache)}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    save_parts(with_users(table(80_000), 20_000), "data", 8)
    jobs = [
        ({"target": "x", "epochs": 2}, "rmse"),
        ({"target": "y", "drop": "user", "param": {"l2": 0.01}}, "log_loss"),
        ({"target": "y", "model": "mlp", "epochs": 1, "param": {"hidden": 8, "precision": "fp16"}}, "log_loss"),
        ({"model": "kmeans", "drop": "y", "epochs": 2}, "inertia"),
    ]
    with headrace.gpu_cluster() as cluster, cluster.get_client() as client:
        assert sorted(client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values()) == ["3", "MIG-a28ad590"]
        for job, metric in jobs:
            on_cpus, on_gpus = (headrace.train("data", client=client, device=name, **job) for name in ("auto", "cuda"))
            assert on_gpus.metrics[metric] == pytest.approx(on_cpus.metrics[metric], rel=0.005)
            assert (
                on_gpus.report["cache"]["tiers"]["gpu"]["misses"] > 0 and "gpu" not in on_cpus.report["cache"]["tiers"]
            )


def test_a_worker_without_a_gpu_stops_the_job_before_any_work(cluster):
    with pytest.raises(headrace.UsageError, match="CUDA cannot be used"):
        headrace.train(save_parts(table(), "data", 4), "y", device="cuda", client=cluster.client)
    assert set(cluster.cached_blocks().values()) == {0}
