"""New versions must suit the clients of the one in service, and clients can see what answers them."""

import http.client
import json
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import openapi_spec_validator
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from serving import ROW, publish, records
from support import PROGRAM, ROOT, eventually, save, table

CHANGES = {
    'predicts "label", not "y"': (lambda rows: rows.rename(columns={"y": "label"}), ["--target", "label"]),
    "another task": (lambda rows: rows, ["--target", "y", "--task", "regression"]),
    'that of "0", not of "1"': (lambda rows: rows, ["--target", "y", "--positive", 0]),
    'lacks the class "0"': (lambda rows: rows.assign(y=rows.y + 1), ["--target", "y"]),
    'also needs "age"': (lambda rows: rows.assign(age=rows.x % 1), ["--target", "y"]),
    '"count" as text, not as numbers': (lambda rows: rows, ["--target", "y", "--types", "count=string"]),
    '"prediction" is BYTES, not INT64': (lambda rows: rows, ["--target", "y", "--types", "y=string"]),
}


def answering(server, name="m"):
    """The version and the digest that the plain route names."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.request("POST", f"/predict/{name}", json.dumps(ROW))
    response = connection.getresponse()
    connection.close()
    return response.getheader("Model-Version"), response.getheader("Model-Digest")


def test_a_version_that_would_break_clients_is_refused_also_after_a_restart(hr, serve, models):
    publish(models["linear"], "folder/m/1/model.hrm")
    server = serve("folder")
    first = answering(server)
    assert first == ("1", hr.json("inspect", models["linear"])["model"]["digest"])
    for version, (reason, (change, options)) in enumerate(CHANGES.items(), 2):
        hr.json("train", save(change(table()), "t.parquet"), *options)
        publish("model.hrm", f"folder/m/{version}/model.hrm")
        eventually(lambda reason=reason: reason in server.log)
    assert answering(server) == answering(serve("folder")) == first
    assert "--allow-schema-change" in server.request("/v2/repository/index", {})[1][-1]["reason"]
    assert answering(serve("folder", "--allow-schema-change"))[0] == str(len(CHANGES) + 1)

    hr.train(save(table(), "t.parquet"), "--drop", "gappy", "--model", "trees")
    publish("model.hrm", "folder/m/20/model.hrm")
    eventually(lambda: answering(server)[0] == "20")
    shutil.rmtree("folder/m/1")
    eventually(lambda: "break the clients of version 20" in server.log)
    assert server.request("/v2/models/m")[1]["versions"] == ["20"]


def test_a_replaced_file_is_checked_too_and_a_refused_version_serves_once_it_is_alone(serve, models):
    for path in ("folder/file.hrm", "folder/m/1/model.hrm"):
        publish(models["linear"], path)
    server = serve("folder")
    first = answering(server, "file")
    for path in ("folder/file.hrm", "folder/m/2/model.hrm"):
        publish(models["mlp"], path)
    eventually(lambda: server.log.count("would break") == 2)
    assert answering(server, "file") == first
    shutil.rmtree("folder/m/1")
    eventually(lambda: answering(server)[0] == "2")


def samples(server, name):
    families = text_string_to_metric_families(server.request("/metrics")[1])
    return [sample for family in families for sample in family.samples if sample.name == f"headrace_{name}"]


@pytest.mark.parametrize(("kind", "output"), [("linear", "probability"), ("mlp", "prediction"), ("kmeans", "distance")])
def test_missing_and_unknown_values_and_predictions_are_counted(serve, models, kind, output):
    server = serve(models[kind])
    rows, expected = models.rows, models.expected[kind]
    for _ in range(2):  # The second time, the answers come from the cache.
        server.predict(kind, rows[:10])
    server.infer("grpc", kind, rows[10:])
    rows, expected = (pd.concat([frame[:10], frame]) for frame in (rows, expected))

    def by(label, name):
        return {sample.labels[label]: sample.value for sample in samples(server, name)}

    assert server.metrics()["headrace_rows_total"] == len(rows)
    missing = by("column", "missing_values_total")
    assert missing == rows[list(missing)].isna().sum().to_dict() and missing["gappy"] > 0
    unknown = {} if kind == "kmeans" else {"city": (rows.city == "never seen").sum()}
    assert {column: count for column, count in by("column", "unknown_values_total").items() if count} == unknown
    buckets = by("le", "predictions_bucket")
    assert buckets == {bound: (expected[output] <= float(bound)).sum() for bound in buckets}
    assert len(set(buckets.values())) >= 8
    if kind != "mlp":
        answers = expected.iloc[:, 0].astype(str).value_counts().to_dict()
        assert by("class", "predicted_classes_total") == answers


def test_the_openapi_description_is_valid_and_true(server, models):
    description = server.request("/openapi.json")[1]
    openapi_spec_validator.validate(description)
    assert len(description["paths"]) == len(models.expected)
    for path, item in description["paths"].items():
        request, response = (
            part["content"]["application/json"]["schema"]
            for part in (item["post"]["requestBody"], item["post"]["responses"]["200"])
        )
        for body in (records(models.rows[:8]), ROW):
            jsonschema.validate(body, request)
            jsonschema.validate(server.request(path, body)[1], response)
        assert not jsonschema.Draft202012Validator(request).is_valid({"x": 1})
        assert not jsonschema.Draft202012Validator(response).is_valid({})


def test_the_daily_job_of_the_manual_runs(hr, serve):
    def bookings(start, days, seed):
        frame = table(150 * days, seed).rename(columns={"y": "cancelled", "city": "hotel"})
        dates = pd.Timestamp(start) + pd.to_timedelta(np.arange(len(frame)) // 150, "D")
        return frame.assign(booking_id=frame.index + 10**6 * seed, arrival_date=dates)

    def shell(script, *arguments):
        env = {**hr.env, "PATH": f"{PROGRAM.parent}:{hr.env['PATH']}"}
        return subprocess.run(["sh", "-ec", script, "job", *arguments], env=env, capture_output=True, text=True)

    def succeeds(*arguments):
        done = shell(*arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return hr.json("inspect", "live.hrm")["model"]["digest"]

    page = (ROOT / "docs/daily-job.md").read_text()
    once, daily, weekly, change = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    save(bookings("2026-01-01", 40, 0), "history/start.parquet")
    digests = [succeeds(once)]
    server = serve("models/")
    for seed, day in enumerate(["20260210", "20260211"], 1):
        save(bookings(day, 1, seed), "labelled.parquet")
        save(today := bookings(day, 1, seed + 10).drop(columns="cancelled"), "today.parquet")
        digests.append(succeeds(daily, day))
        assert succeeds(daily, day) == digests[-1]
        eventually(lambda day=day: answering(server, "cancellations") == (day, digests[-1]))
        served = server.predict("cancellations", today.astype({"arrival_date": str}))
        assert served.probability.tolist() == pd.read_parquet(f"scores-{day}.parquet").probability.tolist()
    assert len(set(digests)) == 3

    save(bookings("20260212", 1, 3).eval("x = x * 100"), "labelled.parquet")
    assert shell(daily, "20260212").returncode == 5 and not Path("models/cancellations/20260212").exists()
    assert "unit" in Path("labelled-20260212.html").read_text()
    digests.append(succeeds(weekly))
    save(bookings("20260213", 1, 4), "tomorrow.parquet")
    digests.append(succeeds(change))
    assert len(set(digests)) == 5
