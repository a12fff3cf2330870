"""New versions must suit the clients of the one in service, and clients can see what answers them."""

import http.client
import json
import shutil

import jsonschema
import openapi_spec_validator
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from serving import ROW, publish, records
from support import eventually, save, table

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
