"""Builds the compiled part of a wheel, and puts it in a folder: headrace/, licences/ and share/.

usage: stage_wheel.py FOLDER MODULE    MODULE is the CMake target of the Python module.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import licences
from bundle import own_binaries, remove_environment_path
from isolate import isolate
from toolchain import ENV, ROOT, dynamic_symbols

NEWEST_GLIBC = (2, 28)


def cmake(*arguments: str | Path) -> None:
    settings = {"PATH": f"{ENV}/bin:{os.environ['PATH']}", "CCACHE_BASEDIR": str(ROOT), "CCACHE_NOHASHDIR": "true"}
    subprocess.run([ENV / "bin/cmake", *arguments], check=True, cwd=ROOT, env=os.environ | settings)


def check_glibc(binaries: list[Path]) -> None:
    for symbol in dynamic_symbols(binaries, defined=False):
        version = symbol.partition("@GLIBC_")[2]
        if version and tuple(map(int, version.split("."))) > NEWEST_GLIBC:
            raise SystemExit(f"error: the wheel would need {symbol}. Run make, which brings {ENV} up to date.")


def stage(folder: Path, module: str) -> None:
    if not (ROOT / "build/build.ninja").exists():
        cmake("--preset", "release", "-DHEADRACE_TESTS=OFF")
    cmake("--build", "build", "--target", "headrace", module)
    package = folder / "headrace"
    for component in ("native", module):
        cmake("--install", "build", "--component", component, "--strip", "--prefix", package)
    (package / "share").rename(folder / "share")
    # Other programs cannot link to a library whose symbols are renamed.
    shutil.rmtree(package / "include")
    shutil.rmtree(package / "lib/cmake")
    (package / "lib/libheadrace.so").unlink()

    own = [*own_binaries(package), *package.glob("_engine.*")]
    bundled = sorted((package / "lib/headrace").iterdir())
    check_glibc([*own, *bundled])
    for binary in own:
        remove_environment_path(binary)
    licences.collect([library.name for library in bundled], folder / "licences")
    isolate(own, bundled)


if __name__ == "__main__":
    stage(Path(sys.argv[1]), sys.argv[2])
