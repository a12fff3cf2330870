"""The conda environment that holds the compiler and the libraries, and what its tools say about binaries."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENV = ROOT / ".conda"


def run_tool(name: str, *arguments: str | Path) -> str:
    """Runs a program of the environment, and returns what it prints."""
    return subprocess.run([ENV / "bin" / name, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_by(binary: Path) -> list[str]:
    return run_tool("patchelf", "--print-needed", binary).split()


def dynamic_symbols(binaries: list[Path], *, defined: bool) -> set[str]:
    """Returns the names that the binaries export or import. A name with a version ends in @VERSION."""
    which = "--defined-only" if defined else "--undefined-only"
    lines = run_tool("nm", "--dynamic", "--portability", "--no-sort", which, *binaries).splitlines()
    # Lines that end in a colon name the files, and symbols of type A name the versions.
    fields = (line.split() for line in lines if line and not line.endswith(":"))
    return {name for name, kind, *_ in fields if kind != "A"}
