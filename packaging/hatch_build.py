"""The hook by which hatchling adds the compiled part to a wheel. It fetches the toolchain if `make` has not.

HEADRACE_WHEEL_PYTHON, such as 3.11, builds for another Python than the one that runs the build.
"""

import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
ENV = ROOT / ".conda"


def check_platform() -> None:
    is_supported = sys.platform == "linux" and platform.machine() == "x86_64" and platform.libc_ver()[0] == "glibc"
    if not is_supported:
        raise SystemExit("error: headrace builds only on Linux with glibc, on x86-64.")
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise SystemExit("error: headrace needs the usual CPython, not a free-threaded one or another implementation.")


def create_environment(file: Path, prefix: Path) -> None:
    """Leaves alone an environment that `make` has created."""
    if not (prefix / ".ready").exists():
        command = ["bash", str(ROOT / "scripts/create-env.sh"), str(file), str(prefix)]
        subprocess.run(command, check=True, env=os.environ | {"RATTLER_PYTHON": sys.executable})


class CompiledPart(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit("error: headrace has no editable install. Run make, and use .conda/bin/python.")
        check_platform()
        is_311 = os.environ.get("HEADRACE_WHEEL_PYTHON", sysconfig.get_python_version()) == "3.11"
        self.scratch = tempfile.TemporaryDirectory(prefix="headrace-wheel-")
        stage = Path(self.scratch.name)

        toolchain = stage / "toolchain.yml"
        toolchain.write_text((ROOT / "environment.yml").read_text().partition("  # Tests\n")[0])
        create_environment(toolchain, ENV)
        if is_311:
            create_environment(HERE / "python311.yml", ENV / "python311")
        # pip points PYTHONPATH at its own build environment, which is for another Python.
        command = [
            str(ENV / "bin/python"),
            str(HERE / "stage_wheel.py"),
            str(stage),
            "_engine_311" if is_311 else "_engine",
        ]
        subprocess.run(
            command,
            check=True,
            env={name: value for name, value in os.environ.items() if not name.startswith("PYTHON")},
        )

        build_data["pure_python"] = False
        build_data["tag"] = ("cp311-cp311" if is_311 else "cp312-abi3") + "-manylinux_2_28_x86_64"
        build_data["force_include"] |= {
            str(stage / "headrace"): "headrace",
            str(stage / "licences"): f"headrace-{self.metadata.version}.dist-info/licenses/third-party",
        }
        build_data["shared_data"] = {str(stage / "share"): "share"}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
