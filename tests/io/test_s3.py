"""S3, against a MinIO that the tests start on loopback, through a proxy that can count, throttle and cut."""

import contextlib
import http.server
import io
import socket
import socketserver
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lakes import changed_delta_table
from support import KEY, SECRET, save, save_parts, table, write_certificate

pytestmark = pytest.mark.xdist_group("s3")


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy = self.server
        with contextlib.suppress(OSError), socket.create_connection(proxy.upstream) as upstream:
            cut = threading.Event()
            threading.Thread(target=self.answer, args=(upstream, cut), daemon=True).start()
            while (piece := self.request.recv(1 << 16)) and not proxy.dead:
                if piece.startswith((b"GET ", b"HEAD ")):
                    proxy.requests.append(piece)
                if piece.startswith(b"GET") and b"\r\nrange:" in piece.lower():
                    proxy.downloads += 1
                    action = proxy.script(proxy.downloads)
                    if action == "throttle":
                        self.request.sendall(
                            b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
                        )
                        break
                    if action in ("cut", "die"):
                        cut.set()
                        proxy.dead = action == "die"
                upstream.sendall(piece)

    def answer(self, upstream, cut):
        with contextlib.suppress(OSError):
            while piece := upstream.recv(1 << 16):
                self.request.sendall(piece[:-1] if cut.is_set() else piece)
                if cut.is_set():
                    break
            self.request.shutdown(socket.SHUT_RDWR)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    downloads = 0
    dead = False

    def script(self, download):
        return None

    def get_request(self):
        connection, address = super().get_request()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection, address

    def put(self, name, contents):
        with self.files.open_output_stream(f"bucket/{name}", compression=None) as stream:
            stream.write(contents)


@pytest.fixture
def s3(hr, minio):
    with Proxy(("127.0.0.1", 0), Relay) as proxy:
        address, proxy.files = minio
        proxy.requests = []
        proxy.upstream = ("127.0.0.1", int(address.split(":")[1]))
        endpoint = f"http://127.0.0.1:{proxy.server_address[1]}"
        hr.env |= {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_ENDPOINT_URL": endpoint}
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()


def test_over_a_thousand_objects_and_a_warm_run_downloads_nothing(hr, s3):
    local = save_parts(table(11_000), "many", 1100, "csv")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda path: s3.put(path, path.read_bytes()), local.iterdir()))
    cold = hr.train("s3://bucket/many/")
    assert (cold["cache"]["files_built"], cold["model"]["digest"]) == (1100, hr.digest(local))
    assert s3.downloads == 1100 and len(s3.requests) < 1110
    s3.downloads, s3.requests = 0, []
    assert hr.train("s3://bucket/many/part-*.csv")["model"] == cold["model"]
    assert s3.downloads == 0 and len(s3.requests) < 10


def test_a_replaced_object_is_rebuilt(hr, s3):
    frame = table()
    s3.put("days/day=1/a.parquet", table(seed=1).to_parquet())
    for labels in (frame.y, 1 - frame.y):
        s3.put("days/day=2/b.csv", frame.assign(y=labels).to_csv(index=False).encode())
        result = hr.train("s3://bucket/days")
    assert result["cache"]["reasons"] == ["b.csv: contents changed"]
    assert result["features"] == 5
    assert result["model"]["digest"] == hr.digest("s3://bucket/days", "--no-cache")


def test_a_query_reads_objects_and_notices_a_replaced_one(hr, s3):
    s3.put("queried/day=1/a.parquet", table(100).to_parquet())
    for rows in (20, 30):
        s3.put("queried/day=2/b.csv", table(rows).to_csv(index=False).encode())
        query = "SELECT day, count(x) AS n FROM 's3://bucket/queried' GROUP BY 1 ORDER BY 1"
        assert hr.json("sql", query)["data"] == [{"day": 1, "n": 100}, {"day": 2, "n": rows}]
    s3.downloads = 0
    assert hr.json("sql", query)["cache"]["files_reused"] == 1 and s3.downloads == 0


def test_models_and_outputs_go_to_s3_and_credentials_go_nowhere(hr, s3):
    s3.put("secret/a.parquet", table().to_parquet())
    data = f"s3://{KEY}:{SECRET}@bucket/secret/a.parquet"
    runs = [
        hr.run("train", data, "--target", "y", "-o", "s3://bucket/m.hrm", "--json"),
        hr.run("predict", "s3://bucket/m.hrm", data, "-o", f"s3://{KEY}:{SECRET}@bucket/out.parquet"),
        hr.run("train", data + ".absent", "--target", "y"),
    ]
    assert [done.returncode for done in runs] == [0, 0, 3]
    model = s3.files.open_input_file("bucket/m.hrm").read()
    Path("model.hrm").write_bytes(model)
    written = pd.read_parquet(io.BytesIO(s3.files.open_input_file("bucket/out.parquet").read()))
    assert written.equals(hr.predict(save(table(), "local.csv")))
    for contents in [
        model,
        *(path.read_bytes() for path in hr.entries()),
        *((done.stdout + done.stderr).encode() for done in runs),
    ]:
        assert KEY.encode() not in contents and SECRET.encode() not in contents


def test_a_missing_bucket_and_wrong_keys_are_explained(hr, s3):
    s3.put("keys/a.parquet", table().to_parquet())
    assert "s3://absent/data" in hr.fails(3, "train", "s3://absent/data", "--target", "y")
    assert "absent" in hr.fails(3, "train", save(table(), "a.csv"), "--target", "y", "-o", "s3://absent/m.hrm")
    message = hr.fails(
        3, "train", "s3://bucket/keys/a.parquet", "--target", "y", env={"AWS_SECRET_ACCESS_KEY": "wrong-secret"}
    )
    assert "credentials" in message and "wrong-secret" not in message


def test_an_untrusted_certificate_is_explained(hr):
    write_certificate()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"AWS_ENDPOINT_URL": f"https://127.0.0.1:{server.server_port}", "AWS_REGION": "us-east-1"}
        env |= {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        message = hr.fails(3, "describe", "s3://bucket/a.parquet", env=env)
        server.shutdown()
    assert "AWS_CA_BUNDLE" in message


def large_table():
    """Too large to be fetched in one request."""
    rng = np.random.default_rng(0)
    return table(120_000).assign(**{f"noise{n}": rng.random(120_000) for n in range(5)})


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_throttled_and_dropped_reads_are_retried(hr, s3, ending):
    local = save(large_table(), f"flaky-403-Forbidden.{ending}")
    s3.put(local, local.read_bytes())
    s3.script = lambda download: {1: "throttle", 3: "cut", 5: "throttle", 6: "cut"}.get(download % 8)
    assert hr.digest(f"s3://bucket/{local}") == hr.digest(local)
    assert s3.downloads > 6


def test_a_server_that_stops_in_mid_read_is_a_clear_error(hr, s3):
    local = save(large_table(), "dying.parquet")
    s3.put(local, local.read_bytes())
    s3.script = lambda download: "die" if download == 7 else None
    message = hr.fails(3, "train", "s3://bucket/dying.parquet", "--target", "y")
    assert "s3://bucket/dying.parquet" in message and "network" in message
    assert not hr.entries("blocks")
    s3.dead = False
    assert hr.digest("s3://bucket/dying.parquet") == hr.digest(local)


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_a_small_object_takes_two_requests(hr, s3, ending):
    local = save(table(), f"small.{ending}")
    s3.put(f"day=1/{local}", local.read_bytes())
    url = f"s3://bucket/day=1/{local}"
    for command in (
        ["train", url, "--target", "y", "--where", "x > 0"],
        ["predict", "model.hrm", url, "--keep", "x", "-o", "out.csv"],
        ["sql", "SELECT sum(x) FROM data", url],
    ):
        s3.requests = []
        hr.json(*command, "--no-cache")
        assert len(s3.requests) == 2


def test_a_refusal_is_not_retried_whatever_the_key_says(hr, s3):
    s3.put("SlowDown-503.csv", b"x\n1\n")
    hr.fails(3, "describe", "s3://bucket/SlowDown-503.csv", env={"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert len(s3.requests) == 1


def test_brackets_may_be_part_of_a_key(hr, s3):
    for name, count in (("run[1]/a[2].csv", 3), ("run1/a2.csv", 5)):
        s3.put(f"brackets/{name}", table(count).to_csv(index=False).encode())
    for path, count in (("run[1]/a[2].csv", 3), ("run[1]", 3), ("run[1]/*.csv", 3), ("run[0-9]/a[0-9].csv", 5)):
        assert hr.json("describe", f"s3://bucket/brackets/{path}")["rows"] == count


def test_the_region_is_the_urls_or_the_environments_or_the_profiles(hr, s3):
    s3.put("region.csv", b"x\n1\n")
    Path("config").write_text("[default]\nregion = eu-north-1\n")
    for option, env, region in (
        ("", {"AWS_CONFIG_FILE": str(Path("config").absolute())}, "eu-north-1"),
        ("", {"AWS_CONFIG_FILE": str(Path("config").absolute()), "AWS_REGION": "sa-east-1"}, "sa-east-1"),
        ("?region=eu-west-2", {"AWS_REGION": "sa-east-1"}, "eu-west-2"),
    ):
        hr.json("describe", f"s3://bucket/region.csv{option}", env=env)
        assert f"/{region}/s3/".encode() in s3.requests[-1]


def test_a_large_output_is_uploaded_in_parts(hr, s3):
    query = "SELECT hash(i) AS h FROM range(3000000) t(i)"
    for output in ("s3://bucket/large.parquet", "large.parquet"):
        hr.json("sql", query, "-o", output)
    assert Path("large.parquet").stat().st_size > 20 << 20
    assert pd.read_parquet("bucket/large.parquet", filesystem=s3.files).equals(pd.read_parquet("large.parquet"))


def test_a_delta_table_gives_its_live_rows_through_any_path(hr, s3):
    wanted = changed_delta_table("lake", ["region"]).to_pyarrow_dataset().to_table().to_pandas()
    for path in Path("lake").rglob("*.*"):
        if path.is_file():
            s3.put(path, path.read_bytes())
    in_region = (wanted.region == "NA").sum()
    for path, count in (("", len(wanted)), ("/*/*.parquet", len(wanted)), ("/region=NA", in_region)):
        assert hr.json("describe", f"s3://bucket/lake{path}")["rows"] == count
    assert hr.digest("s3://bucket/lake") == hr.digest("lake")
