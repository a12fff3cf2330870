"""Run clang-tidy on every C++ source, or on those given."""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENV = ROOT / ".conda"
COMMON_HEADERS = """algorithm array atomic chrono cmath condition_variable deque filesystem format functional map memory
    mutex numeric optional ranges set span string thread variant vector"""


def build_commands() -> list[dict[str, str]]:
    commands: list[dict[str, str]] = json.loads((ROOT / "build/compile_commands.json").read_text())
    return commands


def all_units() -> list[Path]:
    """The build's own units, which share one reading of their headers, and every source outside them. Largest first."""
    tops = ("apps", "examples", "python", "src", "tests")
    alone = {path for top in tops for path in (ROOT / top).rglob("*.cc")}
    units: dict[Path, set[Path]] = {}
    for unit in (Path(command["file"]) for command in build_commands() if "/Unity/" in command["file"]):
        if members := alone & {Path(name).resolve() for name in re.findall('#include "(.*)"', unit.read_text())}:
            units[unit] = members
            alone -= members
    units |= {path: {path} for path in alone}
    return sorted(units, key=lambda unit: -sum(path.stat().st_size for path in units[unit]))


def compiler_flags() -> list[str]:
    """The include paths and definitions of the whole build, with GCC's own headers in place of clang's."""
    flags = ["-std=c++20", "-w", '-DSEEDS=""']  # Only the fuzzer's build defines that.
    for entry in build_commands():
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        flags += [word for word in words if word.startswith(("-I", "-D", "-isystem")) and word not in flags]
    search = subprocess.run([ENV / "bin/g++", "-E", "-v", "-xc++", os.devnull], capture_output=True, text=True)
    folders = search.stderr.split("<...> search starts here:")[1].split("End of search list.")[0].split()
    library = [folder for folder in folders if "c++" in folder]
    system = [folder for folder in folders if "sysroot" in folder]
    return [
        *flags,
        "-nostdlibinc",
        *(f"-isystem{folder}" for folder in [*library, ENV / "include"]),
        *(f"-idirafter{folder}" for folder in system),
    ]


def precompiled(flags: list[str]) -> list[str]:
    """Parsing the standard library takes nearly half the time of a check, so that is done once."""
    header, compiled = ROOT / "build/tidy.h", ROOT / "build/tidy.pch"
    header.write_text("".join(f"#include <{name}>\n" for name in COMMON_HEADERS.split()))
    options = ["--no-default-config", "-xc++-header", "-fpch-instantiate-templates"]
    subprocess.check_call([ENV / "bin/clang++", *options, header, "-o", compiled, *flags])
    return [*flags, "-include-pch", str(compiled)]


def check(source: Path, flags: list[str]) -> bool:
    result = subprocess.run([ENV / "bin/clang-tidy", "--quiet", source, "--", *flags], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    sources = [Path(name) for name in sys.argv[1:]] or all_units()
    flags = precompiled(compiler_flags())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda source: check(source, flags), sources))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} units are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
