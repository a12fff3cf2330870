"""The steps of packaging/Dockerfile, in a bare Debian root from debootstrap and without Docker.

`make check-container` runs these. They need root, for chroot and namespaces.
"""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support import ROOT


def output_of(command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Image:
    """A root folder, and what the Dockerfile has set so far."""

    def __init__(self, root):
        self.root = root
        self.variables = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        self.settings = {"USER": "0", "WORKDIR": "/"}

    def command(self, words, extra_variables=()):
        """The command that runs `words` in the image. Its mounts end with it."""
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        enter = 'mount --rbind /proc "$1/proc" && mount --rbind /dev "$1/dev" && exec chroot --userspec "$0:$0" "$@"'
        inside = ["env", "-i", "--chdir", self.settings["WORKDIR"], *variables, *extra_variables, *words]
        return ["unshare", "--mount", "sh", "-c", enter, self.settings["USER"], self.root, *inside]

    def apply(self, instruction, argument):
        if instruction == "FROM":
            if suite := re.match(r"debian:(\w+)", argument):
                output_of(["debootstrap", "--variant=minbase", suite[1], self.root])
        elif instruction == "RUN":
            output_of(self.command(["sh", "-c", argument], self.trust_as_this_machine()))
        elif instruction == "COPY":
            pattern, folder = argument.split()
            (self.root / folder[1:]).mkdir()
            for file in (ROOT / "dist").glob(pattern):
                shutil.copy(file, self.root / folder[1:])
        elif instruction == "ENV":
            self.variables |= dict(pair.split("=") for pair in argument.split())
        else:
            self.settings[instruction] = argument

    def trust_as_this_machine(self):
        """pip may reach its index through a proxy that has a certificate of its own."""
        if "PIP_CERT" not in os.environ:
            return []
        shutil.copy(os.environ["PIP_CERT"], self.root / "tmp/certificates")
        return ["PIP_CERT=/tmp/certificates"]

    def words_of(self, instruction):
        return json.loads(self.settings[instruction][self.settings[instruction].index("[") :])


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    image = Image(tmp_path_factory.mktemp("root"))
    image.root.chmod(0o755)
    for line in (ROOT / "packaging/Dockerfile").read_text().replace("\\\n", "").splitlines():
        if line and not line.startswith("#"):
            image.apply(*line.split(" ", 1))
    shutil.copy(Path(__file__).with_name("first_steps.py"), image.root / "data")
    yield image
    shutil.rmtree(image.root)


def test_it_trains_and_serves_without_root_and_knows_its_health(image):
    assert output_of(image.command(["id", "--user"])) != "0\n"
    assert not list(image.root.glob("usr/bin/*g++*")) and not list(image.root.glob("usr/lib/*/libarrow*"))
    assert re.fullmatch(r"[0-9a-f]{32}\n", output_of(image.command(["python", "first_steps.py"])))
    output_of(
        image.command([*image.words_of("ENTRYPOINT"), "train", "rows.csv", "--target", "y", "-o", "/models/a.hrm"])
    )

    # The server listens on every address, so it gets a network of its own.
    start = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    serve = image.command([*image.words_of("ENTRYPOINT"), *image.words_of("CMD")])
    check_health = image.command(image.words_of("HEALTHCHECK"))
    assert subprocess.run([*start, *check_health], capture_output=True).returncode == 1
    with subprocess.Popen([*start, *serve], stderr=subprocess.PIPE) as server:
        try:
            server.stderr.readline()  # It is in its own network by now.
            deadline = time.monotonic() + 30
            while subprocess.run(["nsenter", "--net", "--target", str(server.pid), *check_health]).returncode != 0:
                assert time.monotonic() < deadline
        finally:
            server.terminate()
    assert server.returncode == 0
