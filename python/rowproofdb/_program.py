"""The `rowproof` program: where it is, and one call of it. Its `python` command describes the exchange."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import shutil
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import IO, Any, cast, final

from ._errors import Error
from ._report import Report
from ._rows import RowFile

__tracebackhide__ = True

LOG = logging.getLogger("rowproofdb")
SITE = Path(__file__).parent.parent
INSTALLED = next(iter(metadata.distributions(name="rowproofdb", path=[str(SITE)])), None)
VERSION: str = INSTALLED.version if INSTALLED else "unknown"
REINSTALL = "install rowproofdb's wheel again, with pip's --force-reinstall"

# After a signal, the program gives itself 3 seconds to cancel its queries.
STOP_SECONDS = 10


def find() -> Path:
    """Never by PATH, since PyPI's `rowproof` is another project with a command of the same name."""
    if chosen := os.environ.get("ROWPROOFDB_PROGRAM"):
        return Path(chosen).absolute()
    for file in (INSTALLED and INSTALLED.files) or []:
        if file.name in ("rowproof", "rowproof.exe"):
            # `pip install --target` moves the program, and does not correct its record.
            for path in (SITE / file, SITE / "bin" / file.name):
                if path.is_file() and path.stat().st_size == file.size:
                    return path
    raise Error(
        "the program that was installed with rowproofdb is gone, or has been replaced",
        f"if PyPI's `rowproof`, which is another project, is installed, uninstall it; then {REINSTALL}",
    )


@final
class Program:
    """A running program, which is stopped when its `with` block is left, in whatever way."""

    folder: Path
    """Only this user can read it. The program removes it, even if Python is killed."""

    def __init__(self, temp_dir: str | os.PathLike[str] | None) -> None:
        within = os.path.abspath(temp_dir or tempfile.gettempdir())
        command, pipe = [str(find()), "python", VERSION, within], subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, env={**os.environ, "NO_COLOR": "1"}
            )
        except OSError as error:
            help = f"check ROWPROOFDB_PROGRAM if it is set, or {REINSTALL}"
            raise Error(f"cannot start {command[0]}: {error.strerror}", help) from None
        self._input, self._output = (
            cast(IO[bytes], self._process.stdin),
            cast(IO[bytes], self._process.stdout),
        )
        self._last_words: deque[str] = deque(maxlen=10)
        self._logger = threading.Thread(target=self._log, name="rowproofdb log", daemon=True)

    def __enter__(self) -> Program:
        try:
            self._logger.start()
            line = self._output.readline()
            if not line.startswith(b'"'):
                raise self._ended()
            self.folder = Path(json.loads(line))
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._stop()
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)

    def ask(self, request: Mapping[str, Any], labels: Mapping[str, str]) -> Report:
        """`labels` has what the report is to call each temporary file."""
        rows = RowFile(self.folder / "rows")
        with contextlib.suppress(BrokenPipeError):
            self._input.write(json.dumps(request).encode() + b"\n")
            self._input.flush()
        lines = self._output.readlines()
        if self._process.wait() != 0 or not lines:
            raise self._ended()
        answers = [json.loads(line) for line in lines]

        def labelled(text: str) -> str:
            for path, label in labels.items():
                text = text.replace(path, label)
            return text

        causes = []
        for answer in answers:
            answer["text"] = labelled(answer["text"])
            lead = f"{answer['target']}: " if len(answers) > 1 else ""
            causes += [
                (lead + labelled(message), help and labelled(help)) for message, help in answer["errors"]
            ]
        report = Report(answers, rows)
        if report.verdict == "failed":
            first, *others = causes or [("the run did not finish", None)]
            error = Error(*first, *others)
            error.report = report if any(answer["records"] for answer in answers) else None
            raise error
        return report

    def _log(self) -> None:
        level = logging.INFO
        with cast(IO[bytes], self._process.stderr) as log:
            for raw in log:
                line = raw.decode(errors="replace").rstrip()
                if not line.startswith("help: "):
                    level = logging.WARNING if line.startswith("warning: ") else logging.INFO
                self._last_words.append(line)
                LOG.log(level, "%s", line.removeprefix("warning: "))

    def _ended(self) -> Error:
        """The error of a program that gave no answer."""
        self._stop()
        words, status = "\n".join(self._last_words), self._process.returncode
        if "error: " in words:
            message, _, help = words[words.index("error: ") :].removeprefix("error: ").partition("\nhelp: ")
            return Error(message, help or None)
        how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
        help = "if the system killed it for lack of memory, lower the options `memory` and `threads`"
        return Error(f"rowproof {how} before it gave a verdict\n{words}".rstrip(), help)

    def _stop(self) -> None:
        """Has the program cancel its queries, and waits for that."""
        # A forked Python may hold the input open, so closing it is not enough.
        self._process.terminate()
        with contextlib.suppress(OSError):
            self._input.close()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._output.close()
        # An agent's ssh may keep the log open for longer.
        if self._logger.is_alive():
            self._logger.join(1)
