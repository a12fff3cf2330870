"""Collects the licences of the other projects whose code is in a wheel."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from toolchain import ENV

# These are compiled into headrace's own binaries, and so have no library in the bundle.
COMPILED_IN = {
    "cli11",
    "eigen",
    "fast_float",
    "libboost-headers",
    "nanobind",
    "nlohmann_json",
    "tomlplusplus",
    "xxhash",
}
INSTALLED_LICENCE = re.compile(r"share/licenses/|share/doc/[^/]+/(LICENSE|NOTICE)")
INTRODUCTION = """\
This wheel holds code of the projects below, as conda-forge builds them. Their licences are in the folders beside this
file. Each recipe at https://github.com/conda-forge names its source. The libraries in headrace/lib/headrace differ from
conda-forge's in their names, the names of their symbols, and their default paths, and ICU's data is trimmed.
packaging/ in headrace's source makes those changes, also to a library that you have rebuilt. GPL-3.0 is the licence
to which the exception for GCC's libraries applies. DuckDB holds code of further projects, whose licences are in
https://github.com/duckdb/duckdb/tree/main/third_party.

If the wheel has libheadrace_cuda.so, that file holds NVIDIA's CUDA runtime, under the licence at
https://docs.nvidia.com/cuda/eula/, and code from NVIDIA's CCCL and NVTX, under the licences at
https://github.com/NVIDIA/cccl and https://github.com/NVIDIA/NVTX.

"""


def licences_of(package: dict[str, Any]) -> list[Path]:
    """Most packages keep them in conda's cache. Those that a package installs come last, and so replace a namesake."""
    cached = Path(package["extracted_package_dir"], "info/licenses").rglob("*")
    installed = (ENV / name for name in package["files"] if INSTALLED_LICENCE.match(name))
    found = [path for path in (*cached, *installed) if path.is_file()]
    if not found:
        raise SystemExit(
            f"error: {package['name']} has no licence file. If conda's cache was cleaned, remove {ENV} and build again."
        )
    return found


def collect(libraries: list[str], folder: Path) -> None:
    """Fills `folder` with a list of the packages that `libraries` come from, and a folder of licences for each."""
    files = {f"lib/{name}" for name in libraries}
    real_files = {str((ENV / name).resolve().relative_to(ENV.resolve())) for name in files}
    folder.mkdir()
    lines = []
    for path in sorted((ENV / "conda-meta").glob("*.json")):
        package = json.loads(path.read_text())
        if package["name"] == "patchelf":  # It has the GPL's text, which the packages of GCC's libraries lack.
            shutil.copyfile(licences_of(package)[0], folder / "GPL-3.0")
        if package["name"] not in COMPILED_IN and real_files.isdisjoint(package["files"]):
            continue
        (folder / package["name"]).mkdir()
        for licence in licences_of(package):
            shutil.copyfile(licence, folder / package["name"] / licence.name)
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
    (folder / "README").write_text(INTRODUCTION + "".join(lines))
