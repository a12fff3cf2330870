import json
from typing import Any


class Result(dict[str, Any]):
    """What the program prints with --json. Its keys are attributes too, and it shows as the summary or report."""

    _summary = ""
    _page = ""

    @staticmethod
    def parse(text: str, summary: str, page: str = "") -> "Result":
        result: Result = json.loads(text, object_hook=Result)
        result._summary = summary.rstrip()
        result._page = page
        return result

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"this result has no {name!r}, but {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return self._summary or super().__repr__()

    def _repr_html_(self) -> str | None:
        return self._page or None

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        if self._summary:
            printer.text(self._summary)
        else:
            printer.pretty(dict(self))
