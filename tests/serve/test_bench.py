"""`headrace bench`, and both commands from Python."""

import json
import signal
import urllib.request

import pytest
from serving import records
from support import eventually, finish, save, warnings

import headrace


@pytest.mark.parametrize("flags", [[], ["--binary"]])
def test_a_sweep_leaves_out_the_warm_up_and_records_the_model(hr, serve, models, flags):
    server = serve(models["trees"])
    options = ["--concurrency", "1,4", "--batch", 3, "--duration", "100ms", "--warm-up", "100ms", *flags]
    result = hr.json("bench", server.url, "--data", save(models.rows, "rows.csv"), *options)
    assert result["model"]["digest"] == headrace.load(models["trees"]).digest
    assert (result["model"]["precision"], result["model"]["max_batch"]) == ("fp32", 1024)
    assert result["server"]["version"] == result["client"]["version"] == headrace.__version__
    assert [level["concurrency"] for level in result["levels"]] == [1, 4]
    for level in result["levels"]:
        latency = level["latency_ms"]
        assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"] <= latency["max"] and level["failures"] == {}
    assert 0 < sum(level["requests"] for level in result["levels"]) < server.metrics()["headrace_requests_total"] - 5
    assert result["client"]["distinct_requests"] == 100 and "cached_answers" in warnings(result)
    # The cache is keyed on the decoded rows, so a hit shows that the right ones were sent.
    hits = server.metrics()["headrace_cache_hits_total"]
    server.predict("trees", models.rows[297:])
    assert server.metrics()["headrace_cache_hits_total"] == hits + 1


def test_a_fixed_rate_counts_the_time_that_requests_queue(hr, serve, models):
    # One connection gets through at most 20 requests a second, so the 30th is due at 0.29 s and answered after 1.5 s.
    server = serve(models["linear"], "--batch-delay", "50ms", "--no-cache")
    options = ["--rate", 100, "--concurrency", 1, "--duration", "300ms", "--warm-up", 0]
    (level,) = hr.json("bench", server.url, "--data", models.rows_file, *options)["levels"]
    assert level["requests"] + level["failures"]["unsent"] == 30
    assert level["latency_ms"]["p50"] > 500


def test_it_says_what_is_wrong(hr, serve, server, models):
    data = ["--data", models.rows_file]
    assert '"kmeans", "linear"' in hr.fails(2, "bench", server.url, *data)
    assert 'unknown model "forest"' in hr.fails(2, "bench", server.url, "--model", "forest", *data)
    assert "needs --data" in hr.fails(2, "bench", server.url)
    assert '"x"' in hr.fails(
        2, "bench", server.url, "--model", "pca", "--data", save(models.rows[["count", "gappy"]], "a.csv")
    )
    assert "not a number" in hr.fails(
        3, "bench", server.url, "--model", "pca", "--data", save(models.rows.assign(x="a"), "a.csv")
    )
    assert "not its gRPC port" in hr.fails(2, "bench", server.grpc_address, *data)


def test_it_stops_at_ctrl_c(hr, serve, models):
    server = serve(models["linear"])
    process = hr.start("bench", server.url, "--data", models.rows_file, "--duration", "1h")
    eventually(lambda: server.metrics()["headrace_requests_total"] > 100)
    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert done.returncode == 130 and "interrupted" in done.stderr


def test_python_serves_models_and_measures_them(hr, models):
    ports = {"http_port": 0, "grpc_port": 0, "quiet": True}
    with headrace.serve({"mine": headrace.load(models["mlp"])}, **ports, no_cache=True, null=["-"]) as server:
        with urllib.request.urlopen(f"{server.url}/predict/mine", json.dumps(records(models.rows)).encode()) as answer:
            assert json.load(answer) == records(models.expected["mlp"])
        result = headrace.bench(server, models.rows, concurrency=[2], duration=0.05, warm_up=0, quiet=True)
    assert result.levels[0].requests > 0 and not result.model.cache and "p99" in repr(result)
    assert "stopped" in repr(server)
    with pytest.raises(headrace.DataError, match="not a headrace model"):
        headrace.serve([models.rows_file], **ports)


def test_a_server_does_not_outlive_the_python_that_started_it(hr, models):
    script = "import headrace, os, sys; headrace.serve(sys.argv[1], http_port=0, grpc_port=0); os.kill(os.getpid(), 9)"
    assert "finishing the requests" in finish(hr.start_python(script, models["pca"])).stderr
