"""The program on a simulated GPU, which runs the kernels' source on the CPU, late and backwards."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import (
    ROOT,
    SIMULATED_GPU,
    fault,
    install_program_alone,
    save,
    save_parts,
    table,
    warnings,
    with_users,
)

BACK_END = ROOT / "build/lib/libheadrace_cuda.so"
LEARNERS = {
    "linear": (["--target", "y"], "log_loss", 0.001),
    "hashed": (["--target", "y", "--epochs", 2, "--cross", "user:city", "--balance", "weights"], "log_loss", 0.002),
    "mlp": (["--target", "y", "--model", "mlp", "--epochs", 2, "--param", "hidden=16"], "log_loss", 0.005),
    "fp16": (
        ["--target", "x", "--model", "mlp", "--epochs", 2, "--param", "hidden=16", "--param", "precision=fp16"],
        "rmse",
        0.005,
    ),
    "kmeans": (["--model", "kmeans", "--drop", "y", "--epochs", 3], "inertia", 0.001),
    "pca": (["--model", "pca", "--param", "components=2"], "explained_variance_ratio", 1e-5),
}


@pytest.fixture
def hr(hr):
    hr.env |= SIMULATED_GPU
    return hr


@pytest.fixture
def driver(hr):
    """The environment for a stand-in for NVIDIA's driver."""
    shutil.copy(ROOT / "build/lib/libstand_in_driver.so", "libcuda.so.1")
    return {"HEADRACE_GPU_LIBRARY": "", "LD_LIBRARY_PATH": str(hr.folder)}


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_scores_as_on_the_cpu_and_repeats_whatever_the_resources(hr, learner):
    options, metric, margin = LEARNERS[learner]
    frame = table(60_000) if learner == "linear" else with_users(table(200_000), 50_000)
    command = ["train", save_parts(frame, "data", 3), *options, "-o", hr.folder / "m.hrm"]
    on_cpu = hr.json(*command, "--device", "cpu")
    command += ["--device", "cuda"]
    whole = hr.json(*command)
    assert "gpu" not in on_cpu["memory"] and whole["memory"]["gpu"]["sent_bytes"] > len(frame)
    assert whole["metrics"][metric] == pytest.approx(on_cpu["metrics"][metric], abs=margin, rel=margin)
    assert hr.json(*command, "--no-cache", "--threads", 3, "--gpu-memory", "150MiB")["model"] == whole["model"]
    command += ["--checkpoint-every", 0, "--resume"]
    assert hr.run(*command, env=fault("kill", 2, "rename", hr.folder / "m.hrm")).returncode == -signal.SIGKILL
    resumed = hr.json(*command, "--checkpoint-every", "1h")
    assert "no_checkpoint" not in warnings(resumed) and resumed["model"] == whole["model"]


def test_models_and_checkpoints_move_between_devices(hr):
    data = save(table(20_000), "data.parquet")
    command = ["train", data, "--target", "y", "--model", "mlp", "--epochs", 3, "-o", hr.folder / "model.hrm"]
    command += ["--checkpoint-every", 0, "--resume"]
    for first, second in (("cuda", "cpu"), ("cpu", "cuda")):
        hr.run(*command, "--device", first, env=fault("kill", 2, "rename", hr.folder / "model.hrm"))
        resumed = hr.json(*command, "--device", second)
        assert "no_checkpoint" not in warnings(resumed) and resumed["metrics"]["auc"] > 0.85
        assert hr.json("train", data, "--init", "model.hrm", "--device", first)["metrics"]["auc"] > 0.85
    assert hr.predict(data, "--device", "cuda").equals(hr.predict(data, "--device", "cpu"))


def test_a_search_and_an_update_of_centres_match_the_cpus(hr):
    data = save(table(20_000), "data.parquet")
    losses, inertias = {}, {}
    for device in ("cpu", "cuda"):
        search = hr.train(data, "--param", "l2=1e-5,0.01,1", "--device", device)["search"]
        losses[device] = [candidate["validation_loss"] for candidate in search]
        hr.json("train", data, "--model", "kmeans", "--device", "cpu")
        inertias[device] = hr.json("train", data, "--init", "model.hrm", "--device", device)["metrics"]["inertia"]
    assert losses["cuda"] == pytest.approx(losses["cpu"], abs=1e-3)
    assert inertias["cuda"] == pytest.approx(inertias["cpu"], rel=1e-4)


def test_a_wide_pca_matches_the_cpus(hr):
    rng = np.random.default_rng(0)
    data = save(
        pd.DataFrame(rng.normal(size=(3000, 3)) @ rng.normal(size=(3, 80)) + rng.normal(size=(3000, 80))).add_prefix(
            "x"
        ),
        "data.parquet",
    )
    command = ["train", data, "--model", "pca", "--param", "components=3", "--param", "method=randomised", "--device"]
    ratios = [hr.json(*command, device)["metrics"]["explained_variance_ratio"] for device in ("cpu", "cuda")]
    assert ratios[1] == pytest.approx(ratios[0], abs=1e-5)


def test_blocks_that_fit_cross_once_and_dropped_columns_never(hr):
    noise = np.random.default_rng(0).normal(size=(100_000, 30))
    data = save(table(100_000).join(pd.DataFrame(noise).add_prefix("noise")), "data.parquet")
    one, five = (hr.train(data, "--device", "cuda", "--epochs", epochs) for epochs in (1, 5))
    tier = five["cache"]["tiers"]["gpu"]
    assert tier["misses"] == one["cache"]["tiers"]["gpu"]["misses"] and tier["hits"] == 4 * tier["misses"]
    assert noise.size * 4 < one["memory"]["gpu"]["sent_bytes"] < five["memory"]["gpu"]["sent_bytes"] < noise.size * 5.5
    dropped = hr.train(data, "--device", "cuda", "--epochs", 1, "--drop", ",".join(f"noise{i}" for i in range(30)))
    assert dropped["memory"]["gpu"]["sent_bytes"] < noise.size
    assert re.search(r"gpu +simulated GPU: peak", hr.run("train", data, "--target", "y", "--device", "cuda").stdout)


def test_data_far_larger_than_the_gpus_memory_streams_through_it(hr):
    rng = np.random.default_rng(0)
    data = save_parts(
        pd.DataFrame(rng.normal(size=(300_000, 100)).astype("float32")).add_prefix("x").assign(y=lambda f: f.x0 > 0),
        "data",
        4,
    )
    options = ["--device", "cuda", "--epochs", 2]
    small = hr.train(data, *options, "--gpu-memory", "96MiB")
    memory, tier = small["memory"]["gpu"], small["cache"]["tiers"]["gpu"]
    assert memory["peak_used_bytes"] <= memory["reserved_bytes"] <= 96 << 20 < memory["sent_bytes"] / 2
    assert 0 < tier["hits"] < tier["misses"] / 2
    assert small["model"] == hr.train(data, *options)["model"]


@pytest.mark.parametrize("learner", ["hashed", "mlp", "kmeans", "pca"])
def test_too_little_gpu_memory_is_refused_with_a_size_that_does(hr, learner):
    data = save(with_users(table(100_000), 50_000), "data.parquet")
    command = ["train", data, *LEARNERS[learner][0], "--device", "cuda", "--gpu-memory"]
    message = hr.fails(4, *command, "1MiB")
    assert "too little" in message and "largest free piece" in message
    hr.json(*command, re.search(r"--gpu-memory (\w+)", message)[1])


def test_cudas_share_of_the_hosts_memory_is_in_the_budget(hr):
    command = ["train", save(table(), "data.csv"), "--target", "y", "--device", "cuda", "--memory"]
    message = hr.fails(4, *command, "256MiB")
    assert "CUDA" in message
    hr.json(*command, re.search(r"--memory (\w+)", message)[1])


def test_copies_of_a_file_share_their_blocks(hr):
    for name, seed in (("a", 0), ("b", 0), ("c", 1), ("d", 1), ("e", 2)):
        save(table(3000, seed), f"data/{name}.parquet")
    on_cpu, on_gpu = (hr.train("data", "--epochs", 1, "--device", name, target="x") for name in ("cpu", "cuda"))
    assert on_gpu["metrics"] == pytest.approx(on_cpu["metrics"], rel=1e-5)


def test_estimators_learn_on_the_gpu_and_predict_without_one(hr):
    script = """
        import os, headrace, support
        frame = support.table()
        X, y = frame.drop(columns="y"), frame.y
        fitted = headrace.Classifier(device="cuda", gpu_memory="200MiB").partial_fit(X, y).partial_fit(X, y)
        del os.environ["HEADRACE_GPU_LIBRARY"]
        print(fitted.model_.report.memory.gpu.limit_bytes >> 20, fitted.score(X, y) > 0.75)
    """
    assert hr.python(script, env={"PYTHONPATH": str(ROOT / "tests")}) == "200 True"


def test_a_damaged_block_is_rebuilt(hr):
    data = save(table(20_000), "data.parquet")
    digest = hr.digest(data, "--device", "cuda")
    with hr.entries("blocks")[0].open("r+b") as entry:
        entry.seek(20_000)
        entry.write(b"damage")
    result = hr.train(data, "--device", "cuda")
    assert result["model"]["digest"] == digest and result["cache"]["files_built"] == 1


def test_a_network_that_diverges_says_so(hr):
    command = ["train", save(table(), "data.csv"), "--target", "x", "--model", "mlp", "--param", "rate=1e12"]
    assert "diverged" in hr.fails(3, *command, "--device", "cuda")


def large_job():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (160_000, 100))).add_prefix("x")
    data = save(frame.assign(y=frame.x0 + frame.x1 > 8), "large.parquet")
    return [data, "--model", "mlp", "--param", "hidden=2", "--epochs", 1, "--split", 0, "--memory", "4GiB"]


def test_auto_leaves_the_driver_alone_without_a_back_end(hr, driver):
    """The stand-in driver ends the process if it is started."""
    job = ["train", *large_job(), "--target", "y", "--device", "auto"]
    env = hr.env | driver | {"CUDA_STATUS": "exit"}
    alone = install_program_alone(hr.folder)
    assert subprocess.run([alone, *map(str, job)], env=env, capture_output=True).returncode == 0
    assert hr.run(*job[:-1], "cuda", env=env).returncode == 99


def test_a_single_pass_keeps_no_blocks_on_the_gpu(hr):
    data = save(pd.DataFrame(np.random.default_rng(0).normal(size=(400_000, 30))).add_prefix("x"), "data.parquet")
    one, two = (
        hr.train(data, "--device", "cuda", "--epochs", epochs, target="x0")["memory"]["gpu"] for epochs in (1, 2)
    )
    assert one["peak_used_bytes"] < two["peak_used_bytes"] - one["sent_bytes"] / 2


def test_auto_takes_a_sound_gpu_for_a_large_job_only(hr):
    assert "gpu" not in hr.train(save(table(), "small.csv"), "--model", "mlp", "--device", "auto")["memory"]
    on_cpu = hr.train(*large_job())
    assert "gpu" not in on_cpu["memory"]
    job = [*large_job(), "--device", "auto"]
    assert "gpu" in hr.train(*job)["memory"]
    assert hr.train(*job, "--memory", "512MiB")["model"] == on_cpu["model"]
    lost = hr.train(*job, env={"SIMULATED_GPU": "lost"})
    assert lost["model"] == on_cpu["model"] and "starts again on the CPU" in warnings(lost)["gpu_unused"]
    cramped = hr.train(*job, "--gpu-memory", "8MiB")
    assert cramped["model"] == on_cpu["model"] and "8 MiB" in warnings(cramped)["gpu_unused"]
    faulty = hr.train(*job, env={"SIMULATED_GPU": "faulty"})
    assert faulty["model"] == on_cpu["model"] and "wrong products" in warnings(faulty)["gpu_unused"]
    assert "wrong products" in hr.fails(
        2, "train", *job, "--target", "y", "--device", "cuda", env={"SIMULATED_GPU": "faulty"}
    )


def test_trees_say_that_they_have_no_gpu_version(hr):
    job = [save(table(), "data.csv"), "--model", "trees"]
    result = hr.train(*job, "--device", "cuda")
    assert "no GPU version" in warnings(result)["gpu_unused"] and result["model"] == hr.train(*job)["model"]


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"CUDA_STATUS": "100"}, "finds no GPU"),
        ({"CUDA_STATUS": "100", "CUDA_VISIBLE_DEVICES": "7"}, 'CUDA_VISIBLE_DEVICES="7" names no GPU'),
        ({"CUDA_STATUS": "803"}, "unsupported display driver"),
        ({"HEADRACE_GPU_LIBRARY": "/absent.so"}, "absent.so"),
    ],
)
def test_a_gpu_that_cannot_be_used_has_its_cause_named(hr, driver, env, words):
    hr.env.pop("CUDA_VISIBLE_DEVICES", None)
    done = hr.run("train", save(table(), "data.csv"), "--target", "y", "--device", "cuda", "--json", env=driver | env)
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, error["code"]) == (2, "no_device") and words in error["message"]
    assert not Path("model.hrm").exists()


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_the_back_end_is_built_for_two_generations_and_loads(hr, driver):
    assert set(re.findall(rb"-arch (sm_\d+)", BACK_END.read_bytes())) == {b"sm_80", b"sm_90"}
    assert "libcu" not in subprocess.check_output(["ldd", ROOT / "build/bin/headrace"], text=True).replace(
        "libcurl", ""
    )
    # CUDA's runtime finds nothing that it needs in the stand-in.
    message = hr.fails(2, "train", save(table(), "data.csv"), "--target", "y", "--device", "cuda", env=driver)
    assert "driver" in message and "cuBLAS" not in message


def test_fp16_on_the_cpu_scales_the_loss_past_overflows(hr):
    frame = table(20_000)
    data = save(frame.assign(w=np.where(frame.index % 20 == 0, 1e6, 1)), "data.parquet")  # These overflow at first.
    job = [data, "--weight", "w", "--model", "mlp", "--epochs", 3, "--device", "cpu", "--param"]
    single, half = (hr.train(*job, f"precision={name}", target="count") for name in ("fp32", "fp16"))
    assert half["model"] != single["model"] and half["metrics"]["rmse"] == pytest.approx(
        single["metrics"]["rmse"], rel=0.01
    )
