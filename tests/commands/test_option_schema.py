"""Each option of `train` does what its tags say, and Python's types follow from the schema."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, save, table

from headrace._request import schema

# These name other rows, another cache or a cluster, or need an earlier run.
NOT_TRIED = {"DATA", "sql", "table", "test", "no-cache", "cache-dir", "scheduler", "init", "full-step", "resume"}
# Values that are not the default, and that suit the table. Any other option gets its last choice, or is a flag.
VALUES = {
    "output": "other.hrm",
    "report": "report.html",
    "target": "city",
    "task": "multiclass",
    "positive": "0",
    "classes": "0,1",
    "drop": "gappy",
    "weight": "count",
    "group": "city",
    "exposure": "count",
    "monotone": "x=+",
    "cross": "x:city",
    "where": "count > 3",
    "split": "0.3",
    "test-where": "count > 40",
    "split-time": "count",
    "split-key": "count",
    "model": "mlp",
    "effort": "quick",
    "folds": "2",
    "gap": "3",
    "loss": "squared",
    "epochs": "2",
    "param": "l2=0.1",
    "seed": "7",
    "threshold": "0.3",
    "sample": "0.5",
    "checkpoint-every": "1h",
    "types": "count=string",
    "format": "csv",
    "separator": ",",
    "quote": "none",
    "header": "yes",
    "skip-rows": "0",
    "encoding": "latin1",
    "sheet": "first",
    "decimal": ".",
    "thousands": "none",
    "null": "unknown",
    "date-format": "%d-%m-%y",
    "bad-rows-file": "bad.csv",
    "memory": "1GiB",
    "threads": "1",
    "project-cores": "8",
    "cache-size": "1GiB",
    "device": "auto",
    "gpu-memory": "1GiB",
    "trace": "trace.json",
}
NEEDED = {"exposure": ["--loss", "poisson"], "gap": ["--folds", 2, "--split-time", "count"]}
TRIED = [option for option in schema()["train"].values() if option.name not in NOT_TRIED]


def value_for(option):
    assert option.name in VALUES or option.choices, f"add a value for --{option.name} to VALUES"
    return VALUES.get(option.name) or option.choices[-1]


@pytest.mark.parametrize("option", TRIED, ids=lambda option: option.name)
def test_an_option_changes_what_its_tags_say(hr, option):
    data = save(table(300), "data.csv")
    needed = NEEDED.get(option.name, [])
    plain = hr.train(data, *needed)
    changed = hr.train(data, *needed, f"--{option.name}", *([] if option.type == "flag" else [value_for(option)]))

    assert (changed["cache"]["files_built"] > 0) == ("changes_cache" in option.tags)
    if not option.tags:
        assert changed["model"]["digest"] == plain["model"]["digest"]
    record = hr.json("inspect", changed["model"]["path"])["options"]
    if {"recorded", "always_recorded"} & set(option.tags):
        assert record[option.name] == ("yes" if option.type == "flag" else value_for(option))
    elif option.name != "refit":  # Training itself notes that it has refitted.
        assert option.name not in record


def test_the_python_types_are_what_make_docs_writes(hr):
    subprocess.check_call([sys.executable, ROOT / "scripts/python_options.py", "_options.py"])
    assert Path("_options.py").read_text() == (ROOT / "python/headrace/_options.py").read_text()
