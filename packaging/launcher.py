#!/usr/bin/env python3
"""A wheel's `headrace` command. It becomes the program, which lies inside the package beside its libraries."""

import os
import signal
import sys
from importlib.machinery import PathFinder

# Importing the package would load the engine twice.
package = PathFinder.find_spec("headrace")
if package is None or package.origin is None:
    sys.exit(f"error: {sys.executable} lacks the headrace package\n  Install headrace again.")
program = os.path.join(os.path.dirname(package.origin), "bin", "headrace")
# Python ignores these, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.environ.setdefault("HEADRACE_PYTHON", sys.executable)  # For --scheduler.
os.execv(program, sys.argv)
