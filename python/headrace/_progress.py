import sys
import time
from typing import Any

_SECONDS_BEFORE_SHOWING = 0.5


class Progress:
    """A job's progress, in a terminal or a notebook. Short jobs show none, and it is erased at the end."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._started = time.monotonic()
        self._line_shown = False
        self._display: Any = None

    def show(self, fraction: float, text: str, text_with_bar: str) -> None:
        if self._quiet or time.monotonic() - self._started < _SECONDS_BEFORE_SHOWING:
            return
        import html
        import shutil

        if _in_notebook():
            bar = f'<progress value="{fraction:.3f}"></progress> <code>{html.escape(text)}</code>'
            self._draw({"text/html": bar, "text/plain": text})
        elif sys.stderr is not None and sys.stderr.isatty():
            self._line_shown = True
            width = shutil.get_terminal_size().columns
            print(
                f"\r{(text_with_bar if width >= 80 else text)[: width - 1]}\x1b[K", end="", file=sys.stderr, flush=True
            )

    def erase(self) -> None:
        if self._line_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._line_shown = False
        if self._display is not None:
            self._draw({"text/html": "", "text/plain": ""})

    def _draw(self, forms: dict[str, str]) -> None:
        if self._display is None:
            self._display = sys.modules["IPython.display"].display(forms, raw=True, display_id=True)
        else:
            self._display.update(forms, raw=True)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return "IPython.display" in sys.modules and ipython is not None and hasattr(ipython.get_ipython(), "kernel")
