"""Copies the libraries that an installation needs into its lib/headrace, so that it outlives the checkout.

usage: bundle.py PREFIX
"""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import icu_data
from toolchain import ENV, needed_by, run_tool

PROGRAMS = ("headrace", "headrace-serve", "headrace-sql")
LOADED_AT_RUN_TIME = ("libduckdb.so",)
SYSTEM_CERTIFICATES = b"/etc/ssl/certs/ca-certificates.crt"


def own_binaries(prefix: Path) -> list[Path]:
    libraries = [path for path in (prefix / "lib").glob("libheadrace*.so*") if not path.is_symlink()]
    return [*(prefix / "bin" / name for name in PROGRAMS), *libraries]


def libraries_for(binaries: list[Path]) -> set[str]:
    """Returns the names of the environment's libraries that the binaries need, directly or not."""
    found: set[str] = set()
    waiting = [*LOADED_AT_RUN_TIME, *(name for binary in binaries for name in needed_by(binary))]
    while waiting:
        name = waiting.pop()
        if name not in found and (ENV / "lib" / name).exists():
            found.add(name)
            waiting += needed_by(ENV / "lib" / name)
    return found


def remove_environment_path(binary: Path) -> None:
    """Replaces the environment's path, which conda writes into libraries.

    OpenSSL, Kerberos and DuckDB look for settings and plug-ins under it. On another machine, or once a temporary build
    is gone, anyone might make that folder. Each replacement is as long as what it replaces.
    """
    environment = os.fsencode(ENV)
    # conda pads such a path with zeros to over 200 bytes, which leaves room for a longer one.
    curl_default = (environment + b"/ssl/cacert.pem\0").ljust(len(SYSTEM_CERTIFICATES) + 1, b"\0")
    code = binary.read_bytes().replace(curl_default, SYSTEM_CERTIFICATES.ljust(len(curl_default), b"\0"))
    binary.write_bytes(code.replace(environment, b"/nonexistent".ljust(len(environment), b"/")[: len(environment)]))


def copy_library(name: str, folder: Path) -> None:
    copy = folder / name
    run_tool("strip", "--strip-unneeded", ENV / "lib" / name, "-o", copy)
    if name.startswith("libicudata"):
        icu_data.trim(copy)
    remove_environment_path(copy)


def bundle(prefix: Path) -> None:
    folder = prefix / "lib/headrace"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: copy_library(name, folder), libraries_for(own_binaries(prefix))))


if __name__ == "__main__":
    bundle(Path(sys.argv[1]))
