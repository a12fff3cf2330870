"""Runs a page of the manual as its reader would, and checks the output that it shows.

A `text` block is the output of the `sh` or `python` block before it, and a line of `...` in it stands for any lines.
Under HEADRACE_UPDATE_GUIDES=1, each shown line is replaced on the page by the printed line that has the same words.
"""

import math
import os
import re
import subprocess
import sys

from support import PROGRAM, ROOT

UPDATING = os.environ.get("HEADRACE_UPDATE_GUIDES") == "1"
STEP = re.compile(r"^```(sh|python)\n((?s:.*?))^```\n(?:\n```text\n((?s:.*?))^```)?", re.MULTILINE)
NUMBER = re.compile(r"(\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?%?)")
# Times, sizes, counts of passes, bars and rules are not compared.
UNCHECKED = re.compile(r"[\d,.]+ (s|[KMG]iB|passes|rounds)\b|#+|-{3,}")
PROGRESS = re.compile(r"[a-z ]+ \d+%  .*/s\b")


def words_and_numbers(line):
    pieces = NUMBER.split(" ".join(UNCHECKED.sub("_", line).split()))
    return pieces[::2], pieces[1::2]


def is_close(shown, printed):
    """Counts must be equal. Scores and a blend's weights may move as they do between kinds of processor."""
    if re.fullmatch(r"\d+%", shown):
        return abs(int(shown[:-1]) - float(printed.rstrip("%"))) <= 5
    if "." not in shown or shown.endswith("%"):
        return shown == printed
    slack = 0.05 if len(shown.partition(".")[2]) <= 2 else 0.01
    return math.isclose(float(shown.replace(",", "")), float(printed.replace(",", "")), rel_tol=0.02, abs_tol=slack)


def has_same_words(shown, printed):
    return words_and_numbers(shown)[0] == words_and_numbers(printed)[0]


def agrees(shown, printed):
    numbers = words_and_numbers(shown)[1], words_and_numbers(printed)[1]
    return has_same_words(shown, printed) and all(map(is_close, *numbers))


def as_printed(shown, output, updating=False):
    """Returns `shown` with each line as `output` has it. Fails if a line is absent, or is left out without a `...`."""
    unread = [line for line in output.splitlines() if line.strip() and not PROGRESS.match(line)]
    lines, may_skip = shown.splitlines(), False
    for index, line in enumerate(lines):
        if line == "...":
            may_skip = True
        elif line:
            candidates = unread if may_skip else unread[:1]
            found = [printed for printed in candidates if agrees(line, printed)]
            if updating and not found:
                found = [printed for printed in candidates if has_same_words(line, printed)]
            assert found, f"The page shows\n{line}\nbut the output is\n{output}"
            lines[index], unread, may_skip = found[0], unread[unread.index(found[0]) + 1 :], False
    assert may_skip or not unread, f"The page leaves out {unread}"
    return "".join(f"{line}\n" for line in lines)


class Guide:
    """A page's steps, which a test takes in order."""

    def __init__(self, hr, name):
        self.page = ROOT / "docs" / name
        text = self.page.read_text()
        self.steps = list(STEP.finditer(text))
        assert sum(2 if step[3] else 1 for step in self.steps) == text.count("\n```") / 2, "A block is never run"
        self.env = {**hr.env, "PATH": f"{PROGRAM.parent}:{hr.env['PATH']}", "PYTHONUNBUFFERED": "1"}

    def execute(self, code, language="sh"):
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, env=self.env, text=True, timeout=300, **streams)

    def take(self):
        """Returns the code of the next step, which the test carries out in its own way."""
        return self.steps.pop(0)[2]

    def run_next(self, edit=lambda code: code):
        step = self.steps.pop(0)
        language, code, shown = step.groups()
        done = self.execute(edit(code), language)
        assert done.returncode == 0, code + done.stdout
        if shown:
            printed = as_printed(shown, done.stdout, UPDATING)
            if UPDATING:
                self.page.write_text(self.page.read_text().replace(step[0], step[0].replace(shown, printed)))

    def run_until(self, text):
        """Runs the steps before the first whose code has `text`."""
        while text not in self.steps[0][2]:
            self.run_next()

    def run_rest(self):
        while self.steps:
            self.run_next()

    def translations(self, start):
        """Returns the code spans that begin with `start`, in the second column of the page's tables."""
        cells = re.findall(r"^\|[^|]*\|([^|]*)\|", self.page.read_text(), re.MULTILINE)
        spans = [span for cell in cells for span in re.findall("`(.*?)`", cell) if span.startswith(start)]
        assert spans
        return spans
