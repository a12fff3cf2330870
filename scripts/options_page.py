"""Make the tables of docs/options.md anew from the program's help.

usage: options_page.py PROGRAM OUTPUT
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from headrace import _engine

PAGE = Path(__file__).resolve().parents[1] / "docs/options.md"
MARKER = "<!-- The rest is made by `make docs`. -->\n"
LEAST_SHARING = 3


class Entry(NamedTuple):
    group: str
    usage: str
    meaning: str


def entries(program: str, *command: str) -> list[Entry]:
    text = subprocess.check_output([program, *command, "--help"], text=True)
    found = []
    for group, body in re.findall(r"^(\w.*):\n((?: .*\n)+)", text, re.MULTILINE):
        # A meaning starts in column 33, on the next line if the option is long.
        for item in re.split(r"\n(?= {1,10}\S)", body.rstrip()) if group != "Example" else []:
            first, _, rest = item.partition("\n")
            cut = len(first) if first.endswith(" ") else 32
            found.append(Entry(group, " ".join(first[:cut].split()), " ".join(f"{first[cut:]} {rest}".split())))
    return [entry for entry in found if entry.group != "OPTIONS"]


def commands(program: str, *parent: str) -> dict[str, list[Entry]]:
    own = entries(program, *parent)
    found = {" ".join(parent): [entry for entry in own if entry.group != "SUBCOMMANDS"]} if parent else {}
    for entry in own:
        if entry.group == "SUBCOMMANDS":
            found |= commands(program, *parent, entry.usage)
    return found


def table(rows: list[Entry]) -> str:
    cells = [(row.usage.replace("|", r"\|"), re.sub(r"([|*$<])", r"\\\1", row.meaning)) for row in rows]
    return "| Option | Meaning |\n| --- | --- |\n" + "".join(f"| `{usage}` | {meaning} |\n" for usage, meaning in cells)


def parameters() -> str:
    rows = [
        f"| `{learner}` | `{name}` | {allowed} | {default or 'chosen for the job'} | {meaning} |\n"
        for learner, _, _, params in _engine.learners()
        for name, allowed, default, meaning in params
    ]
    heading = "| Model | `--param` | Values | Default | Meaning |\n| --- | --- | --- | --- | --- |\n"
    return "## Parameters\n\n" + heading + "".join(rows)


def page(program: str) -> str:
    options = commands(program)
    users: dict[Entry, list[str]] = {}
    for command, own in options.items():
        for entry in own:
            users.setdefault(entry, []).append(command)
    parts = [PAGE.read_text().partition(MARKER)[0] + MARKER]
    for command, own in options.items():
        inherited = options["train"] if command == "plan" else []
        if rows := [entry for entry in own if len(users[entry]) < LEAST_SHARING and entry not in inherited]:
            parts.append(f"## {command}\n\n{table(rows)}")
    shared: dict[str, list[Entry]] = {}
    for entry, names in users.items():
        if len(names) >= LEAST_SHARING:
            shared.setdefault(", ".join(f"`{name}`" for name in names), []).append(entry)
    parts += [parameters(), "## Shared options\n"]
    parts += [f"For {names}:\n\n{table(rows)}" for names, rows in shared.items()]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(page(sys.argv[1]))
