"""The core on an emulated Arm processor. `make arm-check` builds it, and runs these."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from support import ROOT

BUILD = ROOT / "build/arm"
TOOLS = ROOT / ".conda/arm-toolchain"
FIXTURES = ROOT / "tests/fixtures"


def on_arm(program, *arguments, env=None):
    emulator = [
        TOOLS / "bin/qemu-execve-aarch64",
        "-cpu",
        "neoverse-n1",
        "-L",
        TOOLS / "aarch64-conda-linux-gnu/sysroot",
    ]
    done = subprocess.run([*emulator, BUILD / "bin" / program, *arguments], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("shard", range(4))
def test_the_cores_own_tests_pass(shard):
    shards = {"GTEST_TOTAL_SHARDS": "4", "GTEST_SHARD_INDEX": str(shard)}
    assert "[  PASSED  ]" in on_arm("core_tests", "--gtest_brief=1", env=shards)


def assert_predicts_as_here(hr, model, records):
    here = hr.predict(records, model=model).iloc[:, -1]
    kernels, *there = on_arm("predict_records", model, records).split()
    assert kernels.startswith("NEON")
    np.testing.assert_allclose(np.array(there, float), here, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("learner", ["linear", "trees", "mlp", "kmeans", "pca"])
def test_a_released_model_predicts_as_here(hr, learner):
    assert_predicts_as_here(hr, FIXTURES / f"v2-{learner}.hrm", FIXTURES / "v1-rows.jsonl")


@pytest.mark.parametrize("target", ["flag", "grade", "amount"])
@pytest.mark.parametrize("learner", ["linear", "trees", "mlp", "auto"])
def test_a_new_model_predicts_as_here(hr, learner, target):
    random, rows = np.random.default_rng(1), 3000
    x, city = random.normal(size=rows), random.integers(4, size=rows)
    signal = np.sin(2 * x) + city % 2 + random.normal(size=rows) / 3
    labels = {"flag": signal > 0.5, "grade": np.array(list("abc"))[np.digitize(signal, [0, 1])], "amount": 10 * signal}
    frame = pd.DataFrame(
        {
            "x": np.where(random.random(rows) < 0.05, np.nan, x),
            "size": np.exp(3 * random.normal(size=rows)),
            "city": np.array(["Zürich", "東京", "São Paulo", "Oslo"])[city],
            "user": [f"u{number}" for number in random.integers(500, size=rows)],
            "at": pd.to_datetime(random.integers(1.7e9, 1.8e9, rows), unit="s").astype(str),
            "note": [" ".join(random.choice(["Très", "bien", "GROSS", "straße", "late", "ok"], 8)) for _ in x],
            "tags": [list(random.choice(list("pqrs"), random.integers(3))) for _ in x],
            "y": labels[target],
        }
    )
    frame.to_json("rows.jsonl", orient="records", lines=True)
    hr.json("train", "rows.jsonl", "--target", "y", "--model", learner, "--split-random")
    assert_predicts_as_here(hr, "model.hrm", "rows.jsonl")
