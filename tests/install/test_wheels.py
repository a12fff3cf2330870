"""The wheels in dist/, in plain virtual environments. `make check-wheel` builds them, and runs these."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from support import PROGRAM, ROOT

FIRST_STEPS = Path(__file__).with_name("first_steps.py")
TOOLS = ROOT / ".conda/bin"
# For each wheel: a Python, and what to install beside the wheel. One has the oldest versions that the package allows.
SETUPS = {
    "cp311": (ROOT / ".conda/python311/bin/python", ["numpy==1.26.0", "pyarrow==16.0.0"]),
    "abi3": (TOOLS / "python", ["duckdb", "lightgbm", "pandas", "polars", "xgboost-cpu"]),
}
both_wheels = pytest.mark.parametrize("abi", [pytest.param(abi, marks=pytest.mark.xdist_group(abi)) for abi in SETUPS])


def wheel_for(abi):
    return max(ROOT.glob(f"dist/headrace-*-{abi}-manylinux*.whl"), key=os.path.getmtime)


def run(*command, env=None):
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def bare(programs):
    """An environment with nothing of the checkout or of conda in it."""
    return {"HOME": os.getcwd(), "PATH": f"{programs}:/usr/bin:/bin", "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Gives the folder of a virtual environment that has a wheel. Its path has a space."""

    def install(abi):
        python, packages = SETUPS[abi]
        folder = tmp_path_factory.getbasetemp() / f"with {abi}"
        if not folder.exists():
            run(python, "-m", "venv", "--without-pip", folder)
            pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-compile"]
            run(*pip, "--only-binary", ":all:", wheel_for(abi), *packages)
        return folder

    return install


@both_wheels
def test_a_new_user_gets_the_checkouts_model(hr, installed, abi):
    programs = installed(abi) / "bin"
    digest = run(programs / "python", FIRST_STEPS, env=bare(programs))
    assert digest == run(sys.executable, FIRST_STEPS, "--program-only", env=bare(PROGRAM.parent))


@pytest.mark.xdist_group("cp311")
def test_an_exception_crosses_the_frames_of_the_systems_c_library(hr, installed):
    """ORC loads a time zone within pthread_once."""
    pd.DataFrame({"at": pd.date_range("2026-01-01", periods=3)}).to_orc("t.orc")
    env = bare(installed("cp311") / "bin") | {"TZDIR": str(hr.folder / "none")}
    done = subprocess.run(["headrace", "describe", "t.orc"], env=env, capture_output=True, text=True)
    assert done.returncode == 3 and "tzdata" in done.stderr


@pytest.mark.xdist_group("cp311")
def test_a_missing_extra_is_named(hr, installed):
    script = "import headrace; headrace.Classifier"
    done = subprocess.run([installed("cp311") / "bin/python", "-c", script], capture_output=True, text=True)
    assert "`scikit-learn`" in done.stderr


def test_auditwheel_accepts_the_tag_and_the_size_is_in_bounds():
    """It takes half a minute, and the other wheel has the same libraries."""
    wheel = wheel_for("abi3")
    verdict = " ".join(run(TOOLS / "auditwheel", "show", wheel).split())
    [glibc] = re.findall(r'consistent with the following platform tag: "manylinux_2_(\d+)_x86_64"', verdict)
    assert int(glibc) <= 28 and wheel.name.endswith("manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size < 100e6


@pytest.mark.xdist_group("cp311")
def test_the_wheel_names_no_folder_of_the_build_and_has_the_licences():
    with zipfile.ZipFile(wheel_for("cp311")) as wheel:
        assert [name for name in wheel.namelist() if os.fsencode(ROOT / ".conda") in wheel.read(name)] == []
        [index] = [name for name in wheel.namelist() if name.endswith("third-party/README")]
        listed = dict(re.findall(r"^(\S+) [\d.]+: (.+)$", wheel.read(index).decode(), re.MULTILINE))
        with_files = set(re.findall(r"/third-party/(.+)/", "\n".join(wheel.namelist())))
        for name, words in {
            "orc/LICENSE": b"Apache License",
            "libarrow/NOTICE.txt": b"Arrow",
            "GPL-3.0": b"Version 3",
        }.items():
            assert words in wheel.read(index.replace("README", name))
    assert {"eigen", "libarrow", "libduckdb", "libstdcxx", "openssl"} <= set(listed) == with_files
    assert [name for name, licence in listed.items() if re.search(r"\bGPL(?!.*exception)", licence)] == []


@pytest.mark.xdist_group("cp311")
def test_no_symbol_of_the_engines_libraries_can_meet_another_packages(installed):
    [package] = installed("cp311").glob("lib/*/site-packages/headrace")
    loaded = run(installed("cp311") / "bin/python", "-c", "import headrace; print(open('/proc/self/maps').read())")
    libraries = set(re.findall(f"{re.escape(str(package))}/.*", loaded))
    assert len(libraries) > 50
    symbols = run(TOOLS / "nm", "--dynamic", "--defined-only", *libraries)
    names = set(re.findall(r"^\w+ [^A] ([^@\n]+)", symbols, re.MULTILINE))
    assert len(names) > 10_000 and {name for name in names if not name.startswith("headrace.")} == {"PyInit__engine"}


NEIGHBOURS = """
import ctypes, importlib, json, os, sys
if sys.argv[1] == "global":  # As PyTorch loads its own libraries.
    sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
    ctypes.CDLL("libstdc++.so.6", os.RTLD_GLOBAL)
for name in sys.argv[2:]:
    importlib.import_module(name)
import duckdb, headrace, lightgbm, numpy, pandas, polars, pyarrow.parquet, xgboost

x = numpy.random.default_rng(1).normal(size=(1000, 2))
frame = pandas.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x[:, 0] > 0})
frame.to_parquet("rows.parquet")
model = headrace.train("rows.parquet", target="y", quiet=True)
sources = [frame, polars.read_parquet("rows.parquet"), duckdb.sql("FROM 'rows.parquet'")]
answers = [model.predict(source, quiet=True)["prediction"].to_numpy() for source in sources]
headrace.predict(model, "rows.parquet", output="out.parquet", quiet=True)
answers.append(pyarrow.parquet.read_table("out.parquet")["prediction"].to_numpy())
answers.append(xgboost.train({}, xgboost.DMatrix(x, frame.y), 5).inplace_predict(x) > 0.5)
answers.append(lightgbm.train({"verbose": -1}, lightgbm.Dataset(x, frame.y), 20).predict(x) > 0.5)
try:
    headrace.load("rows.parquet")
except headrace.DataError:  # An exception has crossed the engine's own C++ library.
    print(json.dumps([numpy.mean(answer == frame.y) for answer in answers]))
"""


@pytest.mark.xdist_group("abi3")
@pytest.mark.parametrize("scope", ["local", "global"])
@pytest.mark.parametrize("first", ["headrace", "others"])
def test_it_works_beside_other_packages_in_either_order(hr, installed, scope, first):
    others = ["pyarrow.parquet", "pyarrow.fs", "ssl", "duckdb", "pandas", "polars", "xgboost", "lightgbm"]
    order = ["headrace", *others] if first == "headrace" else [*others, "headrace"]
    programs = installed("abi3") / "bin"
    accuracies = json.loads(run(programs / "python", "-c", NEIGHBOURS, scope, *order, env=bare(programs)))
    assert len(accuracies) == 6 and min(accuracies) > 0.98
