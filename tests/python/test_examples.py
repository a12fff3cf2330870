import ast
import json
import os
import subprocess

import pandas as pd
import pytest
from support import PROGRAM, ROOT, save, table

TOOLS = ROOT / ".conda/bin"


def test_the_notebook_runs(hr):
    cells = json.loads((ROOT / "examples/notebook.ipynb").read_text())["cells"]
    scores = ast.literal_eval(
        hr.python("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"))
    )
    assert 0.7 < scores["linear"] < scores["trees"]
    assert hr.json("inspect", "returns.hrm")["model"]["kind"] == "trees"


def test_a_program_embeds_the_installed_library(hr, tmp_path):
    def run(*command):
        return subprocess.run(command, env=hr.env, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(TOOLS / "cmake", "--install", ROOT / "build", "--component", "native", "--prefix", "first")
    os.rename("first", "prefix")
    compiler = f"-DCMAKE_CXX_COMPILER={TOOLS / 'g++'}"
    run(
        TOOLS / "cmake",
        "-S",
        ROOT / "examples/embedding",
        "-B",
        "build",
        f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix",
        compiler,
    )
    run(TOOLS / "cmake", "--build", "build")
    printed = run("build/embedding", save(table(), "a.csv"), "y", "out.parquet", "x < 2")
    assert printed.split()[1] == hr.digest("a.csv", "--where", "x < 2", "--model", "auto")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), hr.predict("a.csv"))
    for program in ("headrace", "headrace-sql"):
        assert str(ROOT) not in run("ldd", f"prefix/bin/{program}")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("pre", "predict prepare"),
        ("train a.csv --spl", "--split --split-time --split-random --split-key"),
        ("train a.csv --model ", "auto linear trees mlp kmeans pca"),
        ("predict model.hrm --rows t", "train test"),
        ("cache ", "ls stats why verify prune clear"),
        ("cache prune --o", "--older-than"),
        ("train ", ""),
    ],
)
def test_bash_completes_commands_options_and_choices(line, words):
    script = f"""
        source {ROOT}/packaging/share/bash-completion/completions/headrace
        COMP_WORDS=(headrace "$@") COMP_CWORD=$#
        $(complete -p headrace | awk '{{ print $(NF - 1) }}')
        echo "${{COMPREPLY[@]}}"
    """
    env = {"PATH": f"{PROGRAM.parent}:{os.defpath}"}
    assert (
        subprocess.check_output(["bash", "-c", script, "-", *line.split(" ")], env=env, text=True).split()
        == words.split()
    )
