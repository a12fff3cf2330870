"""The examples and the dataset for PyTorch, which runs in an environment of its own."""

import json
import subprocess

import pytest
from support import ROOT, save, save_parts, table, with_users

TOOLS = ROOT / ".conda/torch/bin"


def run(hr, *command):
    env = hr.env | {"PYTHONPATH": f"{ROOT}/build/python", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    del env["TMPDIR"]  # A DataLoader's workers make sockets there, whose paths must be short.
    done = subprocess.run([TOOLS / "python", *map(str, command)], env=env, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout


def under_torchrun(hr, processes, *command):
    rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    return run(hr, "-m", "torch.distributed.run", *rendezvous, "--nproc-per-node", processes, *command)


def test_the_pytorch_loop_learns(hr):
    baseline = hr.train(save(table(50_000), "a.parquet"))["metrics"]["log_loss"]
    assert float(run(hr, ROOT / "examples/torch_loop.py", "a.parquet", "y").split()[-1]) < baseline + 0.01


@pytest.mark.parametrize("example", ["data_parallel", "model_parallel", "pipeline_parallel"])
def test_two_processes_reach_the_loss_of_one(hr, example):
    frame = with_users(table(150_001), 300)
    baseline = hr.train(save_parts(frame, "data", 3))["metrics"]["log_loss"]
    script = ROOT / f"examples/distributed/{example}.py"
    one, two = (float(under_torchrun(hr, count, script, "data", "y").split()[-1]) for count in (1, 2))
    assert two == pytest.approx(one, abs=0.002) and two < baseline + 0.01


def test_a_data_loader_gives_each_row_once_in_each_epoch_with_or_without_workers(hr):
    save(table(5000), "a.parquet")
    script = """
import json, torch, headrace.torch
found = []
ways = [{"num_workers": 0}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]
for options in [*ways, {"num_workers": 1, "multiprocessing_context": "spawn"}]:
    dataset = headrace.torch.BatchDataset("a.parquet", "y", split=0, batch_size=700)
    loader = torch.utils.data.DataLoader(dataset, batch_size=None, **options)
    found.append([torch.cat([batch.dense[:, 0] for batch in loader]).tolist() for _ in range(2)])
print(json.dumps(found))
"""
    found = json.loads(run(hr, "-c", script))
    first, second = found[0]
    assert len(first) == 5000 and first != second and sorted(first) == sorted(second)
    assert found == [found[0]] * 4
