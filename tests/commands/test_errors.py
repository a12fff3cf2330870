import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ROOT, result_of, save, table


@pytest.mark.parametrize(
    ("status", "arguments", "words"),
    [
        (3, "train dat.csv --target y", ["dat.csv does not exist", "Did you mean data.csv"]),
        (3, "train *.parquet --target y", ["no data files", "*.parquet"]),
        (3, "train empty.csv --target y", ["empty.csv is empty"]),
        (3, "train header.csv --target y", ["header.csv", "no rows"]),
        (3, "train one.csv --target y", ["one.csv", '"y"', "same label"]),
        (3, "train data.csv --target y --test absent.csv", ["absent.csv"]),
        (3, "train data.csv --target y --drop x,count,city,gappy", ["no column to learn from"]),
        (3, "train data.csv --target y --weight x", ["data.csv, row", "negative"]),
        (2, "train data.csv --target ctiy", ['Did you mean "city"']),
        (2, "train data.csv", ["--target"]),
        (2, "train --target y", ["DATA"]),
        (2, "train data.csv --target y --drop cuont", ['Did you mean "count"']),
        (2, "train data.csv --target y --memroy 1GiB", ["Did you mean --memory"]),
        (2, "train data.csv --target y --memory lots", ["512MiB"]),
        (2, "train data.csv --target y --split 20", ["--split", "0.99"]),
        (2, "train data.csv --target y --split 0.1 --test data.csv", ["--test and --split"]),
        (2, "train data.csv --target y --task regresion", ['Did you mean "regression"']),
        (2, "train data.csv --target city --task binary", ["4 labels"]),
        (2, "train data.csv --target y --positive maybe", ['"0", "1"']),
        (2, "train data.csv --target y --param bit=3", ['Did you mean "bits"']),
        (2, "train data.csv --target y --types x=flaot", ['Did you mean "float"']),
        (2, "train data.csv --target y --device cuda", ["CUDA"]),
        (2, "train data.csv --target y -o nowhere/m.hrm", ["nowhere/m.hrm"]),
        (2, "train data.csv --target y -o data.csv", ["one of the input files"]),
        (2, "trian data.csv", ["Did you mean train"]),
        (2, "cache pruen", ["Did you mean prune"]),
        (2, "cache prune", ["--older-than"]),
        (3, "predict data.csv model.hrm -o out.csv", ["data.csv is not a headrace model"]),
        (3, "predict model.hrm narrow.csv -o out.csv", ["narrow.csv", '"x"']),
        (2, "predict model.hrm data.csv --keep citty -o out.csv", ['Did you mean "city"']),
        (2, "predict model.hrm data.csv -o out.xlsx", [".parquet"]),
        (2, "predict model.hrm data.csv -o data.csv", ["one of the input files"]),
        (3, "evaluate model.hrm words.csv", ['"maybe"', '"0", "1"']),
    ],
)
def test_a_mistake_gets_a_clear_error_and_harms_nothing(hr, status, arguments, words):
    frame = table(200)
    hr.train(save(frame, "data.csv"))
    Path("empty.csv").touch()
    Path("out.csv").write_text("earlier")
    save(frame.head(0), "header.csv")
    save(frame.assign(y=1), "one.csv")
    save(frame.drop(columns="x"), "narrow.csv")
    save(frame.assign(y=frame.y.map({0: "no", 1: "yes"}) + ""), "words.csv")
    Path("words.csv").write_text(Path("words.csv").read_text() + "0,1,Oslo,0,maybe\n")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    message = hr.fails(status, *arguments.split())
    assert all(word in message for word in words), message
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


@pytest.mark.parametrize("budget", ["1MiB", "60MiB"])
def test_a_budget_that_is_too_small_names_one_that_will_do(hr, budget):
    data = save(table(50_000), "data.csv")
    enough = re.search(r"--memory (\d+)MiB", hr.fails(4, "train", data, "--target", "y", "--memory", budget))[1]
    assert hr.peak_mib("train", data, "--target", "y", "--memory", f"{enough}MiB") <= int(enough)


def test_a_damaged_or_newer_model_is_refused(hr):
    hr.train(save(table(), "data.csv"))
    whole = Path("model.hrm").read_bytes()
    flipped = whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]
    for contents, word in [
        (whole[:-9], "damaged"),
        (flipped, "damaged"),
        (whole[:8] + b"\x63" + whole[9:], "newer"),
        (b"", "not a"),
    ]:
        Path("bad.hrm").write_bytes(contents)
        message = hr.fails(3, "evaluate", "bad.hrm", "data.csv")
        assert "bad.hrm" in message and word in message


def test_control_characters_never_reach_the_terminal(hr):
    frame = table().rename(columns={"y": "y\x1b[2J"})
    frame["y\x1b[2J"] = frame["y\x1b[2J"].map({0: "a\x1b]0;x\x07", 1: "b\x9b"})
    data = save(frame.assign(**{"same\x1b": 1}), "da\x1bta.csv")
    for arguments in (["--target", "y\x1b[2J"], ["--target", "y\x1b[2J", "--json"], ["--target", "nothing"]):
        done = hr.run("train", data, *arguments)
        assert "y\\" in done.stdout + done.stderr
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", done.stdout + done.stderr + hr.run("cache", "ls").stdout)


@pytest.mark.parametrize("command", ["", "train", "predict", "evaluate", "cache", "cache why", "cache prune"])
def test_help_has_an_example(hr, command):
    done = hr.run(*command.split(), "--help")
    assert done.returncode == 0
    assert f"Example:\n  headrace {command}" in done.stdout


def test_a_terminal_gets_a_progress_bar(hr):
    data = save(table(50_000), "data.parquet")
    ours, theirs = pty.openpty()
    process = hr.paused(
        "train", data, "--target", "y", "--epochs", 2, calls="read", path=hr.cache, at=10, stderr=theirs
    )
    time.sleep(0.2)  # The bar is redrawn ten times a second.
    process.send_signal(signal.SIGCONT)
    os.close(theirs)
    result_of(process)
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(ours, 4096):
            shown += piece
    assert re.search(rb"epoch 1 of 2 \[=+ *\] +\d+% .* rows/s .* left", shown)
    assert shown.endswith(b"\r\x1b[K")


def test_an_error_gives_its_option_and_its_mentions_as_data(hr):
    data = save(table(200), "dåta.csv")
    Path("jöb.toml").write_text('types = "x"\n')
    done = hr.run("train", data, "--target", "y", "--config", "jöb.toml", "--json")
    error = json.loads(done.stdout)["error"]
    assert error["option"] == "types" and done.stderr == f"error: {error['message']}\n"
    assert [
        (mention["name"], mention["value"], error["message"].encode()[mention["start"] : mention["end"]])
        for mention in error["mentions"]
    ] == [("types", None, b"--types"), ("types", "zip=string,age=int", b"--types zip=string,age=int")]
    assert json.loads(hr.run("train", "absent.csv", "--json").stdout)["error"]["option"] is None


@pytest.mark.parametrize("name", ["--memory", "[--memory 1GiB]", "\x1b\x02--memory\x1b\x03"])
def test_a_users_text_is_never_taken_for_a_mention(hr, name):
    done = hr.run("train", save(table(200), "data.csv"), f"--target={name}", "--json")
    error = json.loads(done.stdout)["error"]
    assert "--memory" in error["message"] and [mention["name"] for mention in error["mentions"]] == ["target"]


def test_the_mention_check_catches_bare_misspelt_and_misplaced_mentions(tmp_path):
    sources = {
        "python/headrace/_options.py": "    memory: Size\n",
        "src/io/a.cc": 'throw Error(kind, "code", "Pass [--memory 1GiB], or start it with --gpus all."_msg);\n'
        'throw Error(kind, "code", "Raise --memory.");\n'
        'throw Error(kind, "code", "Raise [--memory].");\n'
        'throw Error(kind, "code", "Raise [--memroy]."_msg);\n',
        "src/report/a.cc": 'text += "Raise --memory.";\ntext += "Raise [--memory]."_msg;\n',
    }
    for name, source in sources.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(source)
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/check_mentions.py", tmp_path], capture_output=True, text=True
    )
    places = [line.split(": ")[0] for line in done.stderr.splitlines()]
    assert places == ["src/io/a.cc:2", "src/io/a.cc:3", "src/io/a.cc:4", "src/report/a.cc:2"]
