"""The server, as a child process, and its benchmark."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from typing import Self, Unpack

from . import _options
from ._commands import report
from ._errors import Error, UsageError, from_json
from ._model import Model
from ._options import Data, Location
from ._request import Request, documented, is_location, location_of
from ._result import Result


class Server:
    """A running server. It ends with `stop`, with its `with` block, or with this process."""

    def __init__(self, arguments: list[bytes], folder: str) -> None:
        self._folder, self._owner = folder, os.getpid()
        # In a session of its own, so that interrupting a notebook's cell does not end it.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "headrace", "serve", "--json", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env={**os.environ, "HEADRACE_PARENT": str(os.getpid())},
            start_new_session=True,
        )
        atexit.register(self.stop)
        try:
            started = self._announcement()
        except BaseException:
            self.stop()
            raise
        self.url: str = started["url"]
        self.grpc: str | None = started.get("grpc")
        """HOST:PORT, unless gRPC is off."""

    def _announcement(self) -> Result:
        assert self._process.stdout is not None
        with self._process.stdout as output:
            if (first := output.readline()).endswith(b"}\n"):
                return Result(json.loads(first))
            text = first + output.read()
        status = self._process.wait()
        if not text:
            raise Error(f"the server ended with status {status} before it had started")
        raise from_json(status, json.loads(text)["error"])

    def wait(self) -> None:
        """Serves until Ctrl-C."""
        with self:
            self._process.wait()

    def stop(self) -> None:
        """Answers the requests that are under way first. In a forked child, it leaves the parent's server running."""
        if os.getpid() != self._owner:
            return
        atexit.unregister(self.stop)
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<headrace.Server at {self.url}{'' if self._process.poll() is None else ', stopped'}>"


@documented("serve")
def serve(
    models: Location | Sequence[Location] | Model | Mapping[str, Model], **options: Unpack[_options.Serve]
) -> Server:
    """Starts a server in a process of its own, with a memory budget of its own, and returns once it listens.

    `models` are files or folders, or Models by name. A lone Model is called "model".
    """
    request = Request("serve", options)
    arguments = [b"--quiet"] if request.quiet else []
    arguments += [b"--config=" + request.job_file] if request.job_file else []
    for name, value, _ in request.settings:
        arguments += [f"--{name}".encode(), *([] if request.is_flag(name) else [value])]
    folder = tempfile.mkdtemp(prefix="headrace-serve-")
    try:
        return Server([*arguments, b"--", *_locations(models, folder)], folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _locations(models: Location | Sequence[Location] | Model | Mapping[str, Model], folder: str) -> list[bytes]:
    """Models in memory are saved in the folder."""
    if isinstance(models, Model | Mapping):
        for name, model in ({"model": models} if isinstance(models, Model) else models).items():
            if not isinstance(model, Model) or "/" in name or name[:1] in ("", "."):
                raise UsageError(f"models: {name!r} must be a plain name, and its value a Model", "bad_option")
            model.save(os.path.join(folder, f"{name}.hrm"))
        models = folder
    locations = models if isinstance(models, Sequence) and not is_location(models) else [models]
    return [location_of(location, "models") for location in locations]


@documented("bench")
def bench(url: str | Server, data: Data = None, **options: Unpack[_options.Bench]) -> Result:
    """Measures a server's throughput and latency, with rows from `data`."""
    return report("bench", {"URL": url.url if isinstance(url, Server) else url, "data": data, **options})
