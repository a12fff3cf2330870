"""Check that no two sources of a folder have private functions of one name.

A folder is compiled as one unit, where they would overload each other, often without an error.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PRIVATE_PART = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
FUNCTION = re.compile(r"^[\w\[][^(=\n/]* (\w+)\(", re.MULTILINE)


def main() -> int:
    owners: dict[tuple[Path, str], set[str]] = defaultdict(set)
    for source in (path for top in ("apps", "python", "src", "tests") for path in (ROOT / top).rglob("*.cc")):
        for name in FUNCTION.findall("".join(PRIVATE_PART.findall(source.read_text()))):
            owners[source.parent.relative_to(ROOT), name].add(source.name)
    clashes = {place: files for place, files in owners.items() if len(files) > 1}
    for (folder, name), files in sorted(clashes.items()):
        print(f"{folder}: {name} is in {' and '.join(sorted(files))}. Share it, or rename one.")
    return 1 if clashes else 0


if __name__ == "__main__":
    sys.exit(main())
