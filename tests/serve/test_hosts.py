"""Which hosts a request may name, and the forms of HTTP that name them. A foreign name is only ever a header's text."""

import email.utils
import http.client
import json
import time

import grpc
import pytest
from serving import ROW, fails_to_serve, read_response
from support import eventually

import headrace

LOOPBACK = ["localhost", "LocalHost:1", "localhost.:80", "app.localhost", "127.0.0.1:", "127.255.0.9:8000"]
LOOPBACK += ["[::1]", "[::1]:8000", "[0:0:0:0:0:0:0:1]:80", "[::FFFF:127.0.0.1]"]
FOREIGN = ["page.test", "page.test:8000", "localhost.page.test", "notlocalhost", "127.0.0.1.page.test", "128.0.0.1"]
FOREIGN += ["0.0.0.0", "[::]", "[::2]:80", "[::ffff:192.0.2.1]", "localhost:80@page.test", "page.test/.localhost"]
FOREIGN += ["localhost:http", "[::1].page.test", ""]


@pytest.mark.parametrize(("header", "scheme"), [("Host", ""), ("Origin", "http://"), ("Origin", "https://")])
def test_only_loopback_names_are_answered(server, header, scheme):
    expected = server.request("/predict/linear", [ROW])
    for name in LOOPBACK:
        assert server.request("/predict/linear", [ROW], {header: scheme + name}) == expected, name
    for name in FOREIGN:
        for path, body in (("/predict/linear", [ROW]), ("/v2/models/linear", None), ("/v2/health/live", None)):
            message = server.refusal(403, path, body, {header: scheme + name})
            assert f"request's {header} is" in message and "--allow-host" in message, name


def test_a_page_without_a_host_is_refused(server):
    assert 'Origin is "null"' in server.refusal(403, "/predict/linear", [ROW], {"Origin": "null"})


def test_a_refused_name_is_quoted_as_text(server):
    assert server.refusal(403, "/v2", headers={"Host": b'{}"\xff<b>'}).startswith(
        'the request\'s Host is "{}"\\xff<b>", which'
    )


def test_each_request_of_a_connection_is_checked_before_its_body_is_read(server):
    with server.socket() as connection:
        for host, status in (("localhost", 200), ("page.test", 403), ("localhost", 200)):
            connection.sendall(f"GET /v2 HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            assert read_response(connection)[0] == status
        connection.sendall(b"POST /predict/linear HTTP/1.1\r\nHost: page.test\r\nContent-Length: 99\r\n\r\n")
        assert read_response(connection)[0] == 403


@pytest.mark.parametrize(
    ("head", "status"),
    [
        ("GET /v2 HTTP/1.0", 200),
        ("GET /v2 HTTP/1.1\r\nHost: localhost\r\nhost: page.test", 400),
        ("GET /v2 HTTP/1.1\r\nOrigin: http://localhost\r\nOrigin: http://page.test", 400),
        ("GET HTTP://LOCALHOST:1/v2?next=http://page.test/ HTTP/1.1\r\nHost: page.test", 200),
        ("GET https://[::1]/v2/health/live HTTP/1.1", 200),
        ("GET http://page.test/v2 HTTP/1.1\r\nHost: localhost", 403),
        ("GET http://localhost@page.test/v2 HTTP/1.1\r\nHost: localhost", 403),
        ("GET http://localhost?/v2 HTTP/1.1", 404),
        ("GET http://localhost HTTP/1.1", 404),
    ],
)
def test_a_url_as_the_target_names_the_host_and_two_hosts_are_an_error(server, head, status):
    assert server.send(head + "\r\n\r\n")[0] == status


def test_a_url_as_the_target_gets_the_same_prediction(server):
    assert server.request(f"{server.url}/predict/linear", [ROW]) == (200, server.request("/predict/linear", [ROW])[1])


def test_responses_have_the_current_date(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)

    def date(path):
        before = time.time()
        connection.request("GET", path)
        with connection.getresponse() as response:
            response.read()
        sent = email.utils.parsedate_to_datetime(response.getheader("Date")).timestamp()
        assert response.getheader("Date") == email.utils.formatdate(sent, usegmt=True)
        assert before - 2 < sent <= time.time()
        return sent

    first = date("/v2")
    eventually(lambda: date("/nowhere") > first)
    connection.close()


def server_live(server, authority):
    with server.channel(default_authority=authority) as channel:
        return channel.unary_unary("/inference.GRPCInferenceService/ServerLive")(b"") == b"\x08\x01"


def test_allow_host_adds_names_for_both_protocols(hr, serve, models):
    server = serve(models["linear"], "--allow-host", "Models.test.,*.team.test:443", "--allow-host", "2001:DB8:0::1")
    for name in ("models.test:8000", "a.b.team.test", "[2001:db8::1]:80", "localhost"):
        assert server.request("/v2", headers={"Host": name, "Origin": f"https://{name}"})[0] == 200
        assert server_live(server, name)
    for name in ("a.models.test", "team.test", "myteam.test"):
        assert f'"{name}"' in server.refusal(403, "/v2", headers={"Host": name})
        assert f'"{name}"' in server.refusal(403, "/v2", headers={"Host": "models.test", "Origin": f"http://{name}"})
        with pytest.raises(grpc.RpcError, match="--allow-host") as error:
            server_live(server, name)
        assert error.value.code() == grpc.StatusCode.PERMISSION_DENIED
    assert "without a scheme" in fails_to_serve(hr, 2, models["linear"], "--allow-host", "https://models.test")


def test_allow_host_is_a_key_of_job_files(hr, serve, models):
    (hr.folder / "job.toml").write_text('allow_host = ["*"]\n')
    server = serve(models["linear"], "--config", "job.toml")
    assert server.request("/v2", headers={"Host": "page.test", "Origin": "null"})[0] == 200


def test_allow_host_is_a_python_keyword(hr, models):
    with headrace.serve(
        models["pca"], http_port=0, no_grpc=True, quiet=True, allow_host=["a.test", "b.test"]
    ) as server:
        connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
        for name, key in (("a.test", "version"), ("b.test", "version"), ("c.test", "error")):
            connection.request("GET", "/v2", headers={"Host": name})
            assert key in json.load(connection.getresponse())
        connection.close()
