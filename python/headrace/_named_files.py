"""Finds the files that the texts in a call and in its code name."""

import enum
import glob
import os
import re
from collections.abc import Iterator

REMOTE = re.compile(r"(s3a?|gs|gcs|abfss?|hdfs|viewfs)://")
_DATA_FILE = re.compile(
    r"\.(parquet|parq|pq|csv|tsv|psv|jsonl?|ndjson|arrows?|feather|ipc|orc|avro|xlsx?|np[yz]|h5|hdf5|pkl|pickle|sql"
    r"|sqlite|db|duckdb|toml|ya?ml|xml|svm|vw|hrm)(\.(gz|zst|bz2|xz|zip))?$",
    re.IGNORECASE,
)
_PASSED_OVER = {".git", ".ipynb_checkpoints", "__pycache__", "headrace-store"}
_MOST_JOINED_TEXTS = 200


class Naming(enum.Enum):
    """Where a text stands, and so which files it counts as naming."""

    NONE = enum.auto()
    CODE = enum.auto()
    """In the code or a variable. Of a folder's files, only those that look like data count."""
    ARGUMENT = enum.auto()


class NamedFiles:
    def __init__(self) -> None:
        self._texts: dict[tuple[str, Naming], None] = {}
        self._numbers: list[str] = []
        self.code_writes_files = False
        """Then a file that the code names may be its log, and so counts only if it looks like data."""

    def add(self, text: str, naming: Naming) -> None:
        if naming is Naming.ARGUMENT or (naming is Naming.CODE and re.search(r"\w", text)):
            self._texts[text, naming] = None
        if naming is not Naming.NONE:  # As in SQL.
            quoted = (part[1:-1] for part in re.findall(r"'[^']*'|\"[^\"]*\"", text))
            self._texts.update({(part, Naming.CODE): None for part in quoted if re.search(r"[./]\w", part)})

    def add_number(self, argument: int) -> None:
        """It may become part of a name."""
        self._numbers.append(str(argument))

    def has_remote(self) -> bool:
        return any(REMOTE.match(text) for text, _ in self._texts)

    def find(self) -> list[tuple[str, list[str]]]:
        """Each text that names files now, with their paths. A URL stands for itself."""
        found = [(text, self._files_at(text, naming)) for text, naming in self._texts]
        # A name may be put together, as f"data/sales_{year}.csv" is.
        loose = [(text, naming) for (text, naming), (_, files) in zip(self._texts, found, strict=True) if not files]
        endings = [text for text, naming in loose if naming is Naming.CODE and _DATA_FILE.search(text)]
        starts = [text for text, _ in loose if re.fullmatch(r"[^\s*?\[]*\w[^\s*?\[]*", text) and "://" not in text]
        for start in (starts + self._numbers)[:_MOST_JOINED_TEXTS]:
            found += [
                (pattern, self._files_at(pattern, Naming.CODE)) for pattern in (f"{start}*{end}" for end in endings)
            ]
        return [(text, files) for text, files in found if files]

    def _files_at(self, name: str, naming: Naming) -> list[str]:
        takes_all = naming is Naming.ARGUMENT
        if REMOTE.match(name):
            return [name] if takes_all or _DATA_FILE.search(name) else []
        if (not name.strip("/*") and name != "*") or len(name) > 4096 or "\0" in name:
            return []
        path = os.path.expanduser(name.removeprefix("file://"))
        takes_all |= not self.code_writes_files and os.path.isfile(path)
        is_pattern = not os.path.lexists(path) and any(mark in path for mark in "*?[")
        files = {
            file
            for match in (glob.iglob(path, recursive=True) if is_pattern else [path])
            for file in _walk(match, set())
        }
        return sorted(file for file in files if takes_all or _looks_like_data(file))


def _looks_like_data(path: str) -> bool:
    """Hive's and Spark's parts may have no ending."""
    return bool(_DATA_FILE.search(path) or re.fullmatch(r"(part-)?\d[\w-]*", os.path.basename(path)))


def _walk(path: str, visited: set[str]) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    elif os.path.isdir(path) and (real := os.path.realpath(path)) not in visited and os.access(path, os.R_OK):
        visited.add(real)
        for name in sorted(set(os.listdir(path)) - _PASSED_OVER):
            if not name.startswith(".headrace-"):
                yield from _walk(os.path.join(path, name), visited)
