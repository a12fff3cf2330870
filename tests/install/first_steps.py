"""Uses an installation as a new user would, in the working folder, and prints the digest of the model that it trained.

It needs only the `headrace` command on the PATH. Unless it is given --program-only, it uses the Python package too.
"""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

NEW_ROWS = [{"x": 10, "city": "Oslo"}, {"x": 990, "city": "Zürich"}]
ANSWERS = ["low", "high"]
# A time zone and a collation each need ICU's data.
QUERY = """SELECT count(*) AS n, min(city COLLATE sv) AS first,
    hour(TIMESTAMPTZ '2026-07-01 12:00:00+00' AT TIME ZONE 'Asia/Tokyo') AS hour FROM data WHERE x < 100"""
QUERY_RESULT = {"n": 100, "first": "Oslo", "hour": 21}


def headrace_prints(*arguments):
    return subprocess.run(["headrace", *arguments, "--quiet"], check=True, stdout=subprocess.PIPE, text=True).stdout


def ask(url):
    request = urllib.request.Request(
        f"{url}/predict/model", json.dumps(NEW_ROWS).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return [row["prediction"] for row in json.load(response)]


def use_the_program():
    trained = json.loads(headrace_prints("train", "rows.csv", "--target", "y", "--json"))
    assert trained["model"]["kind"] == "auto" and trained["metrics"]["auc"] > 0.99
    assert headrace_prints("sql", QUERY, "rows.csv").split()[-3:] == list(map(str, QUERY_RESULT.values()))
    predicted = headrace_prints("predict", "model.hrm", "new.jsonl").split()[1:]
    assert [line.split(",")[0] for line in predicted] == ANSWERS

    command = ["headrace", "serve", "model.hrm", "--http-port", "0", "--grpc-port", "0", "--json", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert ask(json.loads(server.stdout.readline())["url"]) == ANSWERS
        finally:
            server.terminate()
    assert server.returncode == 0
    return trained["model"]["digest"]


def use_the_package():
    import headrace

    assert headrace.__file__.startswith(sys.prefix)
    model = headrace.train("rows.csv", target="y", quiet=True)
    assert model.predict(NEW_ROWS)["prediction"].to_pylist() == ANSWERS
    assert headrace.sql(QUERY, "rows.csv", quiet=True).to_pylist() == [QUERY_RESULT]
    with headrace.serve(model, http_port=0, grpc_port=0, quiet=True) as server:
        assert ask(server.url) == ANSWERS
    return model.digest


if __name__ == "__main__":
    cities = ["Oslo", "Zürich", "Åre"]
    rows = [f"{x + x % 7 / 8},{cities[x % 3]},{ANSWERS[x >= 500]}\n" for x in range(1000)]
    Path("rows.csv").write_text("x,city,y\n" + "".join(rows), encoding="utf-8")
    Path("new.jsonl").write_text("".join(json.dumps(row) + "\n" for row in NEW_ROWS))
    digest = use_the_program()
    assert "--program-only" in sys.argv or use_the_package() == digest
    print(digest)
