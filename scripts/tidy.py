"""Run clang-tidy on every C++ source that has changed since it last passed, or on those given."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENV = ROOT / ".conda"
FOLDERS = ("apps", "examples", "include", "python", "src", "tests")
PASSED = ROOT / "build/tidy-passed.json"
COMMON_HEADERS = """algorithm array atomic chrono cmath condition_variable deque filesystem format functional map memory
    mutex numeric optional ranges set span string thread variant vector"""


def build_commands() -> list[dict[str, str]]:
    commands: list[dict[str, str]] = json.loads((ROOT / "build/compile_commands.json").read_text())
    return commands


def all_units() -> dict[Path, set[Path]]:
    """The build's own units, which share one reading of their headers, and every other source. Largest first."""
    alone = {path for top in FOLDERS for path in (ROOT / top).rglob("*.cc")}
    units: dict[Path, set[Path]] = {}
    for unit in (Path(command["file"]) for command in build_commands() if "/Unity/" in command["file"]):
        if members := alone & {Path(name).resolve() for name in re.findall('#include "(.*)"', unit.read_text())}:
            units[unit] = members
            alone -= members
    units |= {path: {path} for path in alone}
    return dict(sorted(units.items(), key=lambda unit: -sum(path.stat().st_size for path in unit[1])))


def digest_of(paths: Iterable[Path], start: str) -> str:
    digest = hashlib.sha256(start.encode())
    for path in sorted(paths):
        digest.update(os.fsencode(path) + path.read_bytes())
    return digest.hexdigest()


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
    units = {Path(name): {Path(name)} for name in sys.argv[1:]} or all_units()
    flags = compiler_flags()
    # A change to any header, or to the tools, may bear on any unit.
    headers = [path for top in FOLDERS for path in (ROOT / top).rglob("*.h")]
    shared = digest_of([*headers, ROOT / ".clang-tidy", ROOT / "environment.yml"], shlex.join(flags))
    digests = {unit: digest_of(sources, shared) for unit, sources in units.items()}
    known = json.loads(PASSED.read_text()) if PASSED.exists() and not sys.argv[1:] else []
    changed = [unit for unit in units if digests[unit] not in known]
    flags = precompiled(flags)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda unit: check(unit, flags), changed))
    failed = {unit for unit, is_clean in zip(changed, passed, strict=True) if not is_clean}
    if not sys.argv[1:]:
        PASSED.write_text(json.dumps([digests[unit] for unit in units if unit not in failed]))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} units are clean, and {len(units) - len(changed)} are unchanged")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
