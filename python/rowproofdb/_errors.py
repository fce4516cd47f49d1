"""The exceptions. None holds a password."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._report import Report


class Error(Exception):
    """A call was refused, or its run did not finish. Its text has every cause, each with its help."""

    message: str
    """The first cause."""
    help: str | None
    """What to do about it."""
    report: Report | None
    """What was found or written before the failure, if a run had begun. `undo` takes its `id`."""

    def __init__(self, message: str, help: str | None = None, *others: tuple[str, str | None]) -> None:
        super().__init__(message, help, *others)
        self.message, self.help, self.report = message, help, None

    def __str__(self) -> str:
        causes = [(self.message, self.help), *self.args[2:]]
        return "\nerror: ".join(f"{message}\nhelp: {help}" if help else message for message, help in causes)

    def __reduce__(self) -> tuple[Any, ...]:
        # A report holds an open file, and so stays behind when the error is sent to another process.
        return type(self), self.args


class NotIdentical(AssertionError):
    """`assert_identical` found differences, or rows that it could not settle. Its text is the report."""

    report: Report | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args
