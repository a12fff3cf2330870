"""A wheel's `headrace` command. It lies outside the package, because importing that would load the engine twice."""

import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    """Becomes the program, which is inside the package, beside its libraries."""
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.environ.setdefault("HEADRACE_PYTHON", sys.executable)  # For --scheduler.
    os.execv(os.path.join(os.path.dirname(__file__), "headrace", "bin", "headrace"), sys.argv)
