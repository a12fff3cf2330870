import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = Path(os.environ.get("HEADRACE_TEST_PROGRAM", ROOT / "build/bin/headrace")).absolute()
SIMULATED_GPU = {"HEADRACE_GPU_LIBRARY": str(ROOT / "build/lib/libsimulated_gpu.so")}
INJECTOR = {"LD_PRELOAD": str(ROOT / "build/lib/libfault_injector.so")}
KEY, SECRET = "test-key-id", "test-secret-value"


def install_program_alone(prefix):
    """Copies the program and its library, without the other programs or a GPU back end. Returns the program."""
    for name in ("bin/headrace", "lib/libheadrace.so.0.1"):
        (prefix / name).parent.mkdir(parents=True)
        shutil.copy(ROOT / "build" / name, prefix / name)
    return prefix / "bin/headrace"


def write_certificate():
    """Writes the files `cert` and `key`: a self-signed certificate for loopback."""
    request = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    )
    subprocess.run([ROOT / ".conda/bin/openssl", *request.split()], check=True, capture_output=True)


class Headrace:
    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache"
        # What trains unless a test names a learner. Most tests are of something else, and take the quickest.
        self.default_model = "linear"
        (folder / "scratch").mkdir()
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("AWS_")},
            "AWS_EC2_METADATA_DISABLED": "true",
            "CUDA_VISIBLE_DEVICES": "",
            "HEADRACE_CACHE_DIR": str(self.cache),
            "TMPDIR": str(folder / "scratch"),
        }

    def command(self, arguments):
        words = [str(argument) for argument in arguments]
        chooses_model = any(word.split("=")[0] in ("--model", "--effort", "--init", "--config") for word in words)
        if self.default_model and words[:1] in (["train"], ["plan"]) and not chooses_model:
            words[1:1] = ["--model", self.default_model]
        return [PROGRAM, *words]

    def start(self, *arguments, env=None, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(self.command(arguments), env={**self.env, **(env or {})}, text=True, **streams)

    def run(self, *arguments, **options):
        return finish(self.start(*arguments, **options))

    def json(self, *arguments, **options):
        return result_of(self.start(*arguments, "--json", **options))

    def train(self, data, *arguments, target="y", **options):
        return self.json("train", data, *(["--target", target] if target else []), *arguments, **options)

    def digest(self, *arguments, **options):
        return self.train(*arguments, **options)["model"]["digest"]

    def predict(self, data, *arguments, model="model.hrm"):
        self.json("predict", model, data, "-o", "predictions.parquet", *arguments)
        return pd.read_parquet(self.folder / "predictions.parquet")

    def check(self, *arguments, **options):
        """The exit code and the result of a command that may say no."""
        done = self.run(*arguments, "--json", **options)
        assert done.returncode in (0, 5), done.stderr
        return done.returncode, json.loads(done.stdout)

    def fails(self, status, *arguments, **options):
        """The message of a command that must exit with `status`."""
        done = self.run(*arguments, "--json", **options)
        assert done.returncode == status, done.stderr
        message = json.loads(done.stdout)["error"]["message"]
        assert message in done.stderr
        return message

    def paused(self, *arguments, calls, path, at, env=None, **options):
        """A run that has stopped at a chosen system call, until it is sent SIGCONT."""
        process = self.start(*arguments, "--json", env=fault("stop", at, calls, path) | (env or {}), **options)
        state = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert state.si_code == os.CLD_STOPPED, process.communicate()
        return process

    def peak_mib(self, *arguments):
        """The peak resident memory of a run, as the kernel counts it."""
        # A child's peak starts from its parent's size at the fork, so a small process stands in between.
        script = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL)"
        script += "; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1024)"
        command = [ROOT / ".conda/bin/python", "-S", "-c", script, *self.command(arguments)]
        return float(subprocess.check_output(command, env=self.env))

    def measured(self, *arguments, **options):
        """A finished run, and the peak resident MiB of its process tree."""
        with ThreadPoolExecutor(1) as reader:
            process = self.start(*arguments, **options)
            done = reader.submit(finish, process)
            peak = tree_peak_mib(process)
            return done.result(), peak

    def start_python(self, script, *arguments, env=None, **options):
        command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(command, env={**self.env, **(env or {})}, text=True, **streams)

    def python(self, script, *arguments, **options):
        """What a script prints, in a process of its own."""
        done = finish(self.start_python(script, *arguments, **options))
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def entries(self, kind="*"):
        return sorted(self.cache.glob(f"headrace-store/entries/*.{kind}"))


def children(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


def status_mib(pid, field):
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def tree_peak_mib(process):
    """Samples the sum over the process and its children, beside the kernel's own peak for the process."""
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(OSError):
            # A child shares its parent's memory until it has started its own program.
            program = os.readlink(f"/proc/{process.pid}/exe")
            others = [child for child in children(process) if os.readlink(f"/proc/{child}/exe") != program]
            resident = sum(status_mib(pid, "VmRSS") for pid in [process.pid, *others])
            peak = max(peak, resident, status_mib(process.pid, "VmHWM"))
        time.sleep(0.002)
    return peak


def advised_mib(message):
    return int(re.search(r"--memory (\d+)MiB", message)[1])


def soaked(count):
    """How many of a long test's `count` cases to run: all under `make soak`, and otherwise the first tenth."""
    return count if os.environ.get("HEADRACE_SOAK") == "1" else count // 10


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def finish(process):
    output, errors = process.communicate(timeout=300)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def result_of(process):
    done = finish(process)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def fault(mode, at, calls="write,rename,sync", path=""):
    """The environment for tests/fault_injector.cc."""
    settings = {"FAULT_MODE": mode, "FAULT_AT": str(at), "FAULT_CALLS": calls, "FAULT_PATH": str(path)}
    return INJECTOR | settings


def warnings(result):
    return {warning["code"]: warning["message"] for warning in result["warnings"]}


def table(rows=2000, seed=0):
    """Numbers, categories and gaps, with a label y that follows a logistic model."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=rows).round(4),
            "count": rng.integers(0, 50, rows),
            "city": rng.choice(["Oslo", "Lima", "Zürich", "New York"], rows),
            "gappy": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows).round(2)),
        }
    )
    logit = 2 * frame.x + 1.5 * (frame.city == "Lima") + (frame["count"] - 25) / 25 - 1
    frame["y"] = (rng.random(rows) < 1 / (1 + np.exp(-logit))).astype(int)
    return frame


def save(frame, path):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    (frame.to_parquet if path.suffix == ".parquet" else frame.to_csv)(path, index=False)
    return path


def save_parts(frame, folder, parts, ending="parquet"):
    for index, rows in enumerate(np.array_split(np.arange(len(frame)), parts)):
        save(frame.iloc[rows], Path(folder) / f"part-{index:04}.{ending}")
    return Path(folder)


def with_users(frame, users, seed=0):
    """Adds a category with too many values for a vocabulary, which moves the label."""
    rng = np.random.default_rng(seed)
    user = (users ** rng.random(len(frame))).astype(int)
    return frame.assign(user=np.char.add("u", user.astype(str)), y=np.where(user % 7 == 3, 1, frame.y))


def left_out(result):
    return {note["column"] for note in result["left_out"]}


def reinterpreted(result):
    return {note["column"]: note["reason"] for note in result["reinterpreted"]}
