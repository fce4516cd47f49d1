"""The functions that users call."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from . import _frames, _request
from ._errors import Error, NotIdentical
from ._options import Options, TableOptions
from ._program import Program
from ._report import Report
from ._sides import Side, endpoint

if TYPE_CHECKING:
    from datetime import date
    from decimal import Decimal

    from typing_extensions import Unpack

# pytest prints the arguments of each call in a traceback, and an address may hold a password.
__tracebackhide__ = True

Tables = str | Sequence[str] | Mapping[str, TableOptions] | None


def compare(source: Side, target: Side, tables: Tables = None, **options: Unpack[Options]) -> Report:
    """Finds the rows that are missing from the target, extra in it, or changed.

    A side is an address, a path, a SQLAlchemy URL or engine, an `Endpoint`, or a frame: anything with the Arrow
    stream interface. `tables` holds names, globs and `source=target` pairs, and is by default every table. As a
    mapping, it gives each its own options. Raises `Error` unless the comparison finishes.
    """
    return _between({"action": "compare"}, {"source": source, "target": target}, tables, options)


def assert_identical(source: Side, target: Side, tables: Tables = None, **options: Unpack[Options]) -> Report:
    """Like `compare`, and raises `NotIdentical`, an `AssertionError`, unless the verdict is `identical`."""
    report = compare(source, target, tables, **options)
    if report.verdict != "identical":
        failure = NotIdentical(f"the verdict is {report.verdict}\n\n{report}")
        failure.report = report
        raise failure
    return report


def structure(source: Side, target: Side, tables: Tables = None, **options: Unpack[Options]) -> Report:
    """Finds what the target lost besides rows, such as keys and indexes. They are in `Report.structure`."""
    if options.get("mode") not in (None, "structure"):
        raise Error("`structure` takes no `mode`", "to compare rows too, call compare(..., structure=True)")
    options["mode"] = "structure"
    return compare(source, target, tables, **options)


def repair(
    source: Side, target: Side, tables: Tables = None, *, apply: bool = False, **options: Unpack[Options]
) -> Report:
    """Shows what would make the target equal to the source. It writes only with `apply=True`.

    The verdict says how the tables stand afterwards, and `Report.failures` gives the rows that could not be
    written. `undo` takes the repair back.
    """
    if not isinstance(apply, bool):
        raise Error("`apply` must be True or False", 'convert a setting that is text, such as "false", first')
    if _frames.is_frame(target):
        raise Error("a frame cannot be repaired", "the target, which comes second, must be a database")
    return _between(
        {"action": "repair", "apply": apply}, {"source": source, "target": target}, tables, options
    )


def undo(
    run: Report | str, *, source: Side | None = None, target: Side | None = None, **options: Unpack[Options]
) -> Report:
    """Puts back what a repair overwrote, given its report or its id. This writes.

    The repair's journal names its sides, so give them only to supply their passwords.
    """
    run_id = run.id if isinstance(run, Report) else run
    if not isinstance(run_id, str) or not run_id:
        raise Error(
            "there is no one run to undo", "give a repair's id; of several targets, use report.targets"
        )
    if _frames.is_frame(source) or _frames.is_frame(target):
        raise Error("an undo takes no frame", "leave it out, since the journal holds the old rows")
    sides = {name: side for name, side in [("source", source), ("target", target)] if side is not None}
    return _between({"action": "repair", "undo": run_id}, sides, None, options)


def run(
    job: str | os.PathLike[str],
    tables: str | Sequence[str] | None = None,
    *,
    target: str | None = None,
    variables: Mapping[str, str | int | float | Decimal | date] | None = None,
    action: Literal["compare", "repair", "refresh"] | None = None,
    **options: Unpack[Options],
) -> Report:
    """Runs a TOML job file, which writes if it says `apply = true`.

    `tables` and `target` pick among the job's own. `action` takes the place of the job's, and then nothing is
    written. The options are those of `rowproof run`. The verdict is the worst of `Report.targets`.
    """
    request = {
        "path": os.fspath(job),
        "target": target,
        "tables": _request.table_names(tables),
        "variables": _request.variables(variables or {}),
        "action": action,
        "options": _request.options(options),
    }
    with Program(options.get("temp_dir")) as program:
        return program.ask({"file": request}, {})


def _between(job: dict[str, Any], sides: Mapping[str, Side], tables: Tables, options: Options) -> Report:
    names, written = _request.table_names(tables), _request.options(options)
    settings = tables if isinstance(tables, Mapping) else {}
    table_options = [(name, _request.options(own)) for name, own in settings.items()]
    job["tables"] = [] if settings else names
    frames = {name: side for name, side in sides.items() if _frames.is_frame(side)}
    job.update({name: endpoint(side) for name, side in sides.items() if name not in frames})
    if frames and (len(names) > 1 or any("*" in name or name.startswith("@") for name in names)):
        raise Error("a frame is one table, and `tables` may select several", "make a call for each table")
    if frames and (written.get("from") or written.get("resume")):
        raise Error(
            "a frame is not kept, so no later call can go on from its run", "leave out from_ and resume"
        )
    with Program(options.get("temp_dir")) as program:
        labels = {}
        for name, frame in frames.items():
            path = _frames.path_for(program.folder, name, names[0] if names else "frame")
            _frames.save(frame, path, written if job["action"] == "repair" else None)
            job[name], labels[str(path)] = {"address": str(path)}, f"<{type(frame).__name__}>"
        request = {"job": job, "options": written, "table_options": table_options}
        try:
            return program.ask({"job": request}, labels)
        except Error as error:
            if frames and not names and "no table `frame`" in error.message:
                help = 'name the table that it is to be compared with, as in tables="orders"'
                raise Error("a frame is one table, and the other side is a database", help) from None
            raise
