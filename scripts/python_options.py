"""Write python/headrace/_options.py from the options' schema, which the built package provides.

usage: python_options.py OUTPUT
"""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from headrace._request import PLURALS, Option, schema

ROOT = Path(__file__).resolve().parents[1]
HEAD = '''"""The options' types, for editors and type checkers. `make docs` writes this file, so do not edit it."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

Location: TypeAlias = str | PathLike[str]
Data: TypeAlias = Location | Sequence[Location] | Any
"""Files, folders, globs or URLs; a frame, an array or records; or anything with `__arrow_c_stream__`."""
Names: TypeAlias = str | Sequence[str]
Size: TypeAlias = int | str
Duration: TypeAlias = float | str | timedelta
Label: TypeAlias = str | int | float | bool
'''
ONE_VALUE = {
    "flag": "bool",
    "yes_or_no": "bool",
    "integer": "int",
    "number": "float",
    "number_or_text": "float | str",
    "size": "Size",
    "duration": "Duration",
    "text": "str",
    "label": "Label",
    "path": "Location",
    "data": "Data",
    "model": "Any",
    "query": "str",
}
SEVERAL_VALUES = {
    "text": "Names",
    "column_pair": "str | Sequence[str | tuple[str, str]]",
    "named_value": "Names | Mapping[str, object]",
    "named_data": "Mapping[str, Data]",
}
# The functions declare these as parameters of their own, but for the model's file in `train` and `plan`.
PARAMETERS = {"target", "data", "batch_size", "output"}
TAKE_OUTPUT_AS_OPTION = {"train", "plan"}
# These headings of prepare's help become classes, so that each keyword is written once.
SHARED_GROUPS = {"Reading": "Reading files", "Query": "Choosing rows", "Split": "Test rows"}

Fields = dict[str, str]


def annotation(option: Option) -> str:
    one = f"Literal{list(option.choices)}" if option.type == "choice" else ONE_VALUE.get(option.type)
    if option.is_repeated:
        return f"{SEVERAL_VALUES.get(option.type, f'{one} | Sequence[{one}]')} | None"
    return one if one in ("Data", "Any") else f"{one} | None"


def fields_of(options: Iterable[tuple[str, Option]]) -> Fields:
    fields: Fields = {}
    for keyword, option in options:
        plurals = [plural for plural, singular in PLURALS.items() if singular == keyword]
        fields |= dict.fromkeys([keyword, *plurals], annotation(option))
    return fields


def command_fields(command: str) -> Fields:
    parameters = PARAMETERS - {"output"} if command in TAKE_OUTPUT_AS_OPTION else PARAMETERS
    options = schema()[command]
    fields = fields_of(item for item in options.items() if item[0].islower() and item[0] not in parameters)
    on_cluster = {"client": "Any"} if "scheduler" in options else {}
    return fields | on_cluster | {"config": "Location | None", "quiet": "bool | None"}


def classes() -> dict[str, Fields]:
    found = {"Resources": command_fields("cache ls")}
    for name, heading in SHARED_GROUPS.items():
        found[name] = fields_of(item for item in schema()["prepare"].items() if item[1].group.startswith(heading))
    for command in schema():
        if (fields := command_fields(command)) != found["Resources"]:
            found[command.split()[-1].title()] = fields
    return found


def declaration(name: str, fields: Fields, earlier: dict[str, Fields]) -> str:
    """The class inherits from the largest of the earlier classes whose fields it has."""
    bases, own = [], dict(fields)
    for base in sorted(earlier, key=lambda base: -len(earlier[base])):
        if earlier[base].items() <= own.items():
            bases.append(base)
            own = {keyword: kind for keyword, kind in own.items() if keyword not in earlier[base]}
    body = "".join(f"    {keyword}: {kind}\n" for keyword, kind in own.items()) or "    pass\n"
    return f"class {name}({', '.join(bases) or 'TypedDict'}, total=False):\n{body}"


def module() -> str:
    parts, earlier = [HEAD], dict[str, Fields]()
    for name, fields in classes().items():
        parts.append(declaration(name, fields, earlier))
        earlier[name] = fields
    formatter = [str(Path(sys.executable).with_name("ruff")), "format", "--stdin-filename", "_options.py"]
    return subprocess.check_output(formatter, input="\n\n".join(parts), text=True, cwd=ROOT)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(module())
