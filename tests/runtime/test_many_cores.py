"""Work that is cut by the number of threads gives the result of one thread."""

import platform
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import save, table, with_users

CUTS = [["--threads", 1], ["--threads", 2], ["--threads", 7], ["--project-cores", 32]]


def texts(count):
    """A few are very long, so that some batches have more words than there is room to deal."""
    rng = np.random.default_rng(0)
    lengths = np.where(np.arange(count) % 9000 == 0, 40_000, rng.integers(0, 40, count))
    words = [rng.integers(0, 1 + rng.integers(0, 90_000, length)) for length in lengths]
    y = [np.sum(row[:9] % 3 == 0) + rng.normal() > 3 for row in words]
    text = [" ".join(f"w{word}" for word in row) for row in words]
    return pd.DataFrame({"text": text, "kind": rng.choice(list("abc"), count), "y": y})


@pytest.mark.parametrize(
    "options",
    [
        ["--epochs", 2],
        ["--epochs", 1, "--cross", "text:kind"],
        ["--param", "bits=10", "--param", "l2=0.001"],
        ["--model", "mlp", "--epochs", 1, "--param", "hidden=4"],
    ],
    ids=["steps", "cross", "exact", "mlp"],
)
def test_threads_share_one_text_column(hr, options):
    data = save(texts(30_000), "a.parquet")
    results = [hr.train(data, *options, *cut) for cut in CUTS]
    assert results[0]["metrics"]["auc"] > 0.55
    assert len({(result["model"]["digest"], str(result["metrics"])) for result in results}) == 1


def test_trees_are_the_same_however_their_rows_are_cut(hr):
    data = save(with_users(table(300_000), 5000), "a.parquet")
    assert len({hr.digest(data, "--model", "trees", "--param", "rounds=6", *cut) for cut in CUTS}) == 1


@pytest.mark.parametrize("columns", [["x", "city"], ["city"]], ids=["many scores", "few scores"])
def test_the_auc_is_exact_on_any_threads(hr, columns):
    frame = table(300_000)[[*columns, "y"]]
    hr.train(save(frame, "a.parquet"), "--epochs", 1)
    expected = roc_auc_score(frame.y, hr.predict("a.parquet").probability)
    results = [hr.json("evaluate", "model.hrm", "a.parquet", *cut) for cut in CUTS]
    assert results[0]["metrics"]["auc"] == pytest.approx(expected, abs=1e-7)
    assert len({str((result["metrics"], result["error_bars"])) for result in results}) == 1


@pytest.mark.parametrize("has_quoted_lines", [False, True])
def test_a_large_csv_is_scanned_as_by_one_thread(hr, has_quoted_lines):
    """It has several partitions, blank lines, and a column whose only values are at its end."""
    count = 1_200_000
    notes = ['"1,x,y\n""2"",x\n3"', '"\n"', "plain"] if has_quoted_lines else ["some text here", "more", "plain"]
    late = ["", "NA"]
    lines = [
        f"{n},{notes[n % 3]},{late[n % 2] if n < count - 2 else 0.5}" + "\n" * (n % 999 == 0) for n in range(count)
    ]
    Path("a.csv").write_text("\n".join(["n,note,late", *lines, ""]))
    for cut in CUTS:
        columns = hr.json("describe", "a.csv", "--no-cache", *cut)
        found = {column["name"]: column for column in columns["columns"]}
        assert (columns["rows"], found["n"]["mean"], found["late"]["type"]) == (count, (count - 1) / 2, "float")
    with Path("a.csv").open("a") as file:
        file.write("1,too,many,cells\n")
    line = Path("a.csv").read_text().count("\n")
    for cut in CUTS[:2]:
        assert f"line {line}" in hr.fails(3, "describe", "a.csv", "--no-cache", *cut)


def test_a_namespace_at_the_end_of_a_large_vw_file_is_found(hr):
    Path("a.vw").write_text("1 |a one two three four five\n-1 |a six seven eight nine ten\n" * 400_000 + "1 |late x\n")
    result = hr.json("describe", "a.vw", "--threads", 3)
    assert result["rows"] == 800_001 and "late" in str([column["name"] for column in result["columns"]])


def test_a_projection_adds_up_and_says_what_it_is(hr):
    job = [save(with_users(table(100_000), 5000), "a.parquet"), "--model", "mlp", "--epochs", 1, "--project-cores", 4]
    profile = hr.train(*job)["profile"]
    whole = profile["projection"]
    assert whole["cores"] == 4 and whole["work_seconds"] == pytest.approx(profile["seconds"], rel=0.01)
    assert whole["seconds"] == pytest.approx(sum(phase["seconds"] for phase in whole["phases"].values()))
    # Amdahl's law gives the least that four cores can take.
    assert whole["seconds"] >= whole["serial_seconds"] + (whole["work_seconds"] - whole["serial_seconds"]) / 4.2
    assert whole["phases"]["learn"]["steps"] > 100
    assert "a projection, not a measurement" in hr.run("train", *job, "--target", "y").stdout
    assert "--threads" in hr.fails(2, "train", *job, "--target", "y", "--threads", 2)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these instruction sets are x86's")
@pytest.mark.parametrize(
    "options",
    [
        ["--target", "y"],
        ["--target", "count", "--loss", "poisson", "--epochs", 2],
        ["--target", "city", "--epochs", 1],
        ["--target", "y", "--model", "trees", "--param", "rounds=20"],
        ["--target", "y", "--model", "mlp", "--epochs", 1, "--param", "precision=fp32"],
        ["--model", "kmeans", "--drop", "user"],
        ["--model", "pca", "--drop", "user"],
    ],
    ids=["linear", "poisson", "classes", "trees", "mlp", "kmeans", "pca"],
)
def test_avx2_and_avx512_give_one_model(hr, options):
    if "avx512vl" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no AVX-512")
    data = save(with_users(table(30_000), 3000), "a.parquet")
    narrow, wide = ({"HEADRACE_INSTRUCTIONS": name} for name in ("avx2", "avx512"))
    assert "use AVX2" in hr.run("doctor", env=narrow).stdout
    assert len({hr.digest(data, *options, "--no-cache", target="", env=env) for env in (narrow, wide)}) == 1
