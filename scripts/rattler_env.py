"""Create a conda environment with py-rattler, for machines that have no conda.

usage: rattler_env.py FILE PREFIX
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler
import yaml


async def create(file: Path, prefix: Path) -> None:
    wanted = yaml.safe_load(file.read_text())
    channels = [name for name in wanted["channels"] if name != "nodefaults"]
    print(f"Creating {prefix} from {file}, which takes a few minutes", flush=True)
    platform = rattler.Platform(os.environ.get("CONDA_SUBDIR") or str(rattler.Platform.current()))
    machine = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
    records = await rattler.solve(
        channels, wanted["dependencies"], platforms=[platform, "noarch"], virtual_packages=machine
    )
    await rattler.install(records, target_prefix=prefix, platform=platform, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2]).resolve()))
    os._exit(0)  # Rattler's threads can crash an interpreter that is shutting down.
