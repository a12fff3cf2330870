"""Check that the messages of errors and warnings mark the options and commands that they name, and other text does not.

src/base/mentions.h shows how to mark them. A statement that names an option in text that is no message, and that this
script takes for one, can say so with the comment `// Not a message.`
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

STRING = r'"(?:[^"\\\n]|\\.)*"'
TOKEN = re.compile(
    rf"""(?P<comment>//[^\n]*)|R"\((?s:.*?)\)"|(?<!\w)'(?:[^'\\\n]|\\.)+'"""
    rf"|(?P<literal>{STRING}(?:\s*{STRING})*)(?P<suffix>_msg)?|(?P<end>;(?: *//[^\n]*)?|(?<=\)) \{{\n)"
)
OPTION = r"(?<![\w(-])(?:--(?P<name>[a-z][a-z-]*[a-z]|[a-z])|-o\b)"
COMMAND = r"`headrace (?:[a-z]+|\{\})[^`]*`"
MARKED = r"\[[-`][^\]]*\]"

# Here text is printed as it is, as in reports, logs and the server's responses, unless it is plainly a message.
PRINTED_PLACES = re.compile(r"apps/|src/(advise|report|serve(?!/net/|/listeners))/")
PLAINLY_A_MESSAGE = re.compile(r"\bError\(|ErrorKind::k\w+,|\bbad_(option|value)\(|\.warn\(")
# Help, the notes of a report, and the names under which a checkpoint stores its digests.
NO_MESSAGE = re.compile(r"Not a message|\.example\b|\blist\.|\breport_?\.|ColumnNote|[Dd]igest|[Ii]dentity")


class Literal(NamedTuple):
    """A run of adjacent string literals."""

    start: int
    end: int
    text: str
    has_suffix: bool
    statement: str
    """The code around it, with every literal emptied."""


def literals(source: str) -> Iterator[Literal]:
    pending: list[re.Match[str]] = []
    statement, position = "", 0
    for token in TOKEN.finditer(source + ";"):
        statement += source[position : token.start()] + (token["comment"] or token["end"] or '""')
        position = token.end()
        if token["literal"]:
            pending.append(token)
        elif token["end"]:
            for found in pending:
                text = "".join(piece[1:-1] for piece in re.findall(STRING, found["literal"]))
                yield Literal(*found.span("literal"), text, bool(found["suffix"]), statement)
            pending, statement = [], ""


def is_message(path: str, literal: Literal) -> bool:
    if "Not a message" in literal.statement:
        return False
    if PLAINLY_A_MESSAGE.search(literal.statement):
        return True
    return not PRINTED_PLACES.match(path) and not NO_MESSAGE.search(literal.statement)


def option_names(root: Path) -> set[str]:
    """The options that both the command line and Python have. Others, such as Docker's --cpus, need no marks."""
    keywords = re.findall(r"^    (\w+): ", (root / "python/headrace/_options.py").read_text(), re.MULTILINE)
    return {keyword.replace("_", "-") for keyword in keywords} - {"config", "quiet"} | {"target", "data", "batch-size"}


def sources(root: Path) -> list[Path]:
    files = (path for top in ("apps", "python/binding", "src") for path in (root / top).rglob("*"))
    return sorted(path for path in files if path.suffix in (".cc", ".cu", ".h"))


def faults_of(path: str, literal: Literal, names: set[str]) -> Iterator[str]:
    marked = re.findall(MARKED, literal.text) if literal.has_suffix else []
    if not is_message(path, literal):
        yield from (f"{mention} is marked, but only errors and warnings may have marks" for mention in marked)
        return
    for option in re.finditer(OPTION, " ".join(marked)):
        if option["name"] and option["name"] not in names:
            yield f"there is no option {option[0]}"
    bare = re.sub(MARKED, "", literal.text) if literal.has_suffix else literal.text
    for found in re.finditer(f"{COMMAND}|{OPTION}", bare):
        if not found["name"] or found["name"] in names:
            yield f'write {found[0]} as in "[{found[0]}]"_msg'


def faults(root: Path) -> Iterator[str]:
    names = option_names(root)
    for file in sources(root):
        path, source = file.relative_to(root).as_posix(), file.read_text()
        for literal in literals(source):
            for fault in faults_of(path, literal, names):
                line = source.count("\n", 0, literal.start) + 1
                yield f"{path}:{line}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1]))) or 0)
