"""What a run found. Its parts have the fields of the JSONL records of the same names."""

from __future__ import annotations

import html
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, NoReturn, TypeVar, get_args

from ._errors import Error
from ._rows import Differences, Failure, Kind, RowFile

# From best to worst. Only the report of an `Error` is `failed`.
Verdict = Literal["identical", "inconclusive", "different", "failed"]

COLOURS = {"identical": "#1a7f37", "inconclusive": "#9a6700", "different": "#cf222e", "failed": "#cf222e"}

Part = TypeVar("Part")


@dataclass(frozen=True)
class Explanation:
    """A cause that some of a table's differences share."""

    kind: Kind
    column: str | None
    cause: str
    rows: int
    text: str
    option: str | None
    """The flag that would accept these rows, if there is one."""


@dataclass(frozen=True)
class Table:
    """A compared table. The modes `checksum` and `count` count no differences, so read the verdict."""

    table: str
    target_table: str | None
    presence: Literal["both", "source", "target"]
    verdict: Verdict
    key_columns: list[str]
    source_rows: int | None
    target_rows: int | None
    missing: int
    extra: int
    changed: int
    in_flight: int
    unsettled: int
    explanations: list[Explanation]
    notes: list[str]


@dataclass(frozen=True)
class Writes:
    """A repair's rows of one kind. Unless it was applied, `done` counts what would be."""

    tried: int
    done: int
    failed: int


@dataclass(frozen=True)
class RepairedTable:
    """A table of a repair or an undo. Its verdict says how it stands afterwards."""

    table: str
    target_table: str | None
    action: Literal["preview", "script", "apply"]
    verdict: Verdict
    missing: Writes
    extra: Writes
    changed: Writes
    skipped: int
    unsettled: int
    reloaded: int | None
    created: bool
    sequences_moved: int
    notes: list[str]


@dataclass(frozen=True)
class StructureDifference:
    """A column, key, index, view or the like that is missing, extra or changed."""

    table: str | None
    object: str
    kind: Kind
    name: str
    source: str | None
    target: str | None
    reason: str | None
    statement: str | None
    """The SQL that would mend it, where that is plain."""


class Report:
    """The result of a call. `str(report)` is the report that the terminal would show."""

    verdict: Verdict
    id: str | None
    """What `undo` and `rowproof show` take. A job with several targets has one for each."""
    tables: list[Table]
    repairs: list[RepairedTable]
    """Takes the place of `tables` in a repair or an undo."""
    structure: list[StructureDifference]
    not_compared: list[str]
    """What the verdict does not cover."""
    notes: list[str]

    def __init__(self, answers: Sequence[Mapping[str, Any]], rows: RowFile) -> None:
        self._answers, self._rows = answers, rows
        self._spans = [range(answer["rows"]["start"], answer["rows"]["end"]) for answer in answers]
        self.verdict = max((answer["verdict"] for answer in answers), key=get_args(Verdict).index)
        self.id = None
        self.tables, self.repairs, self.structure, self.not_compared, self.notes = [], [], [], [], []
        for answer in answers:
            self._add([json.loads(line) for line in answer["records"].split("\n") if line])
        if len(answers) > 1:
            self.id = None

    def _add(self, records: list[dict[str, Any]]) -> None:
        # Under the option `passes`, a table's last result stands.
        tables: dict[tuple[str, str | None], Table] = {}
        ending: dict[str, Any] = {}
        for record in records:
            match record["type"]:
                case "start":
                    self.id = record["id"]
                case "table":
                    causes = [_part(Explanation, cause) for cause in record["explanations"]]
                    tables[record["table"], record["target_table"]] = _part(
                        Table, record, explanations=causes
                    )
                case "repair":
                    writes = {kind: _part(Writes, record[kind]) for kind in get_args(Kind)}
                    self.repairs.append(_part(RepairedTable, record, **writes))
                case "structure":
                    self.structure.append(_part(StructureDifference, record))
                case "run":
                    # Later passes name as not compared the tables that the first one has settled.
                    ending = ending or record
        self.tables += sorted(tables.values(), key=lambda table: table.table)
        self.not_compared += ending.get("not_compared", [])
        self.notes += ending.get("notes", [])

    @property
    def targets(self) -> dict[str, Report]:
        """The report of each of a job's targets, by its name."""
        return {answer["target"] or "target": Report([answer], self._rows) for answer in self._answers}

    def differences(self, table: str | None = None, kind: Kind | None = None) -> Differences:
        """The rows that differ, or those of one table or kind. They are read from disk as they are needed.

        Having none does not make the sides identical: a table may be on one side only. Read the verdict.
        """
        parts: list[Table | RepairedTable] = [*self.tables, *self.repairs]
        if table is not None and not any(table in (part.table, part.target_table) for part in parts):
            raise Error(f"the report has no table `{table}`", f"it has {', '.join(it.table for it in parts)}")
        if kind not in (None, *get_args(Kind)):
            raise Error(f"`{kind}` is no kind of difference", "give missing, extra or changed")
        return Differences(self._rows, self._spans, table, kind)

    def failures(self) -> Iterator[Failure]:
        """The rows that a repair could not write."""
        for heading, (kind, key, reason, help) in self._rows.records(self._spans, "failure"):
            yield Failure(heading.table, kind, heading.key(key), reason, help)

    def __bool__(self) -> NoReturn:
        # Otherwise `assert compare(...)` would always pass.
        raise TypeError('a report is neither true nor false: test report.verdict == "identical"')

    def __str__(self) -> str:
        if len(self._answers) == 1:
            return str(self._answers[0]["text"]).rstrip()
        return "\n\n".join(f"== target {name} ==\n{report}" for name, report in self.targets.items())

    def __repr__(self) -> str:
        return f"<Report {self.id or 'of several targets'}: {self.verdict}>"

    def _repr_html_(self) -> str:
        colour = COLOURS[self.verdict]
        return (
            f'<div style="border-left: 4px solid {colour}; padding-left: 1em">'
            f'<strong style="color: {colour}">{self.verdict}</strong>'
            f'<pre style="white-space: pre; overflow: auto; max-height: 40em">{html.escape(str(self))}</pre></div>'
        )


def _part(kind: type[Part], record: Mapping[str, Any], **converted: Any) -> Part:
    """A record leaves out the fields that it has no value for, and may have more than `kind` does."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{**{name: record.get(name) for name in names}, **converted})
