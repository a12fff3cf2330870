import json
import subprocess
import time
from pathlib import Path

import pytest
from support import ROOT, save, save_parts, table

PROFILES = ROOT / "tests/fixtures/profiles"


def judged(hr, name, **changes):
    """The verdict on a recorded profile, with some of its figures changed."""
    recorded = json.loads((PROFILES / f"{name}.json").read_text())
    recorded["profile"]["evidence"].update(changes)
    Path("run.json").write_text(json.dumps(recorded))
    return hr.json("doctor", "--profile", "run.json")


def first_advice(diagnosis):
    advice = diagnosis["advice"][0]
    return advice["options"] or "without " + advice.get("without", "")


@pytest.mark.parametrize(
    ("verdict", "advice"),
    [
        ("compute", "--threads 2"),
        ("pipeline", "without --no-cache"),
        ("storage", "without --no-cache"),
        ("shuffle", "--memory "),
        ("communication", "without --scheduler"),
        ("memory", "--memory "),
    ],
)
def test_each_recorded_profile_gets_its_verdict(hr, verdict, advice):
    diagnosis = judged(hr, verdict)
    assert diagnosis["verdict"] == verdict and first_advice(diagnosis).startswith(advice)
    assert diagnosis["advice"][0]["seconds_saved"] > 0


def test_a_query_is_a_shuffle_only_if_it_spills_or_is_skewed(hr):
    assert judged(hr, "shuffle", spilled_bytes=0)["verdict"] == "compute"
    skewed = judged(hr, "shuffle", spilled_bytes=0, skewed_rows=1e6)
    assert skewed["verdict"] == "shuffle" and "another key" in skewed["advice"][0]["message"]


def test_memory_is_the_verdict_only_if_a_larger_budget_would_save_most_of_the_time(hr):
    assert judged(hr, "memory", short_seconds=0.1)["verdict"] == "storage"
    assert judged(hr, "memory", machine_bytes=1 << 27)["verdict"] == "storage"
    rereading = {"reread_seconds": 80, "seconds": 100, "budget_bytes": 1 << 29, "wanted_budget_bytes": 1 << 31}
    assert first_advice(judged(hr, "compute", **rereading)) == "--memory 2048MiB"


def test_a_pool_in_pieces_matters_only_to_a_learner_that_waits(hr):
    pool = {"gpu_limit_bytes": 1 << 30, "gpu_stranded_bytes": 1 << 28}
    diagnosis = judged(hr, "pipeline", **pool)
    assert diagnosis["verdict"] == "fragmentation" and first_advice(diagnosis) == "--gpu-memory 1536MiB"
    assert judged(hr, "compute", **pool)["verdict"] == "compute"


def test_every_command_has_a_profile_that_adds_up(hr):
    data = save_parts(table(50_000), "data", 4)
    for command, stages in [
        (["train", data, "--target", "y"], {"read", "decode", "serialise", "cache", "transform", "learn"}),
        (["predict", "model.hrm", data, "-o", "out.csv"], {"read", "decode", "predict", "write"}),
        (["evaluate", "model.hrm", data], {"transform", "score"}),
        (["sql", "SELECT city, count(*) FROM data GROUP BY 1", data], {"sql"}),
        (["describe", data], {"decode", "analyse"}),
        (["inspect", "model.hrm"], set()),
        (["cache", "stats"], set()),
    ]:
        result = hr.json(*command)
        profile = result["profile"]
        assert stages <= set(profile["stages"]), command
        assert sum(stage["seconds"] for stage in profile["stages"].values()) == pytest.approx(profile["seconds"], 0.02)
        assert all(min(stage.values()) >= 0 for stage in profile["stages"].values())
        assert result["memory"]["owners"]["the program"] > 0
        Path("run.json").write_text(json.dumps(result))
        assert hr.json("doctor", "--profile", "run.json")["verdict"] == profile["verdict"]


def test_waiting_for_a_pipe_counts_as_reading(hr):
    process = hr.start("describe", "-", "--json", stdin=subprocess.PIPE)
    process.stdin.write("x\n" + "1\n" * 100_000)  # More than a pipe holds, so the program has begun to read.
    process.stdin.flush()
    time.sleep(0.3)
    assert json.loads(process.communicate()[0])["profile"]["stages"]["read"]["waiting_seconds"] >= 0.2


def test_a_cache_that_is_too_small_is_measured(hr):
    data = save_parts(table(200_000), "data", 8)
    whole = hr.train(data, "--epochs", 1)["profile"]["evidence"]["cached_bytes"]
    half = hr.train(data, "--epochs", 1, "--cache-dir", "small", "--cache-size", whole // 2)["profile"]["evidence"]
    assert half["uncached_bytes"] >= whole / 2
    assert half["uncached_bytes"] + half.get("cached_bytes", 0) == whole


def test_a_trace_has_nested_spans_for_each_thread_and_memory_by_owner(hr):
    data = save_parts(table(200_000), "data", 8)
    plain = hr.digest(data, "--no-cache")
    for _ in range(2):
        result = hr.train(data, "--no-cache", "--threads", 2, "--trace", "trace.json")
    assert result["model"]["digest"] == plain
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    spans = sorted((event for event in events if event["ph"] == "X"), key=lambda span: (span["ts"], -span["dur"]))
    assert {"decode", "learn"} <= {span["name"] for span in spans} and {span["tid"] for span in spans} == {1, 2}
    for thread in (1, 2):
        ends = [result["profile"]["seconds"] * 1e6 + 1e6]
        for span in (span for span in spans if span["tid"] == thread):
            ends = [end for end in ends if end > span["ts"]]
            assert span["ts"] + span["dur"] <= ends[-1]
            ends.append(span["ts"] + span["dur"])
    assert any(event["ph"] == "C" and "the model" in event["args"] for event in events)


def test_a_trace_replaces_no_other_file(hr):
    data = save(table(), "data.csv")
    Path("rows.json").write_text('{"a": 1}')
    assert "is no trace" in hr.fails(2, "describe", data, "--trace", "rows.json")
    assert "also the output of -o" in hr.fails(2, "train", data, "--target", "y", "--trace", "model.hrm")
    assert "holds no profile" in hr.fails(3, "doctor", "--profile", "rows.json")
