"""What is installed."""

import json
import runpy
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import rowproofdb

ROOT = Path(__file__).parents[2]
SITE = Path(rowproofdb.__file__).parents[1]


def test_the_wheel_holds_the_program_its_types_and_its_licences():
    files = {file.name: file for file in metadata.files("rowproofdb")}
    assert {"py.typed", "LICENSE-MIT", "LICENSE-APACHE"} <= set(files)
    assert "\nrusqlite " in files["LICENSE-THIRD-PARTY"].read_text()
    version = subprocess.check_output([Path(sys.prefix, "bin/rowproof"), "--version"], text=True)
    assert version.split() == ["rowproof", rowproofdb.__version__]
    assert all("extra ==" in requirement for requirement in metadata.requires("rowproofdb"))


def test_the_options_are_those_of_the_programs_schema():
    schema = json.loads(subprocess.check_output([Path(sys.prefix, "bin/rowproof"), "schema"]))
    expected = runpy.run_path(ROOT / "python/generate_options.py")["module"](schema)
    assert (SITE / "rowproofdb/_options.py").read_text() == expected, "run python3 python/generate_options.py"


def alone(site, *sides):
    """Compares with nothing but the standard library and what is in `site`, and with only `bin` on PATH."""
    code = "import rowproofdb, sys; print(rowproofdb.compare(*sys.argv[1:]).verdict)"
    variables = {"PYTHONPATH": str(site), "PATH": str(Path("bin").absolute()), "ROWPROOF_HOME": "home"}
    command = [sys.executable, "-S", "-c", code, *(side.url.database for side in sides)]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


def test_it_needs_no_other_package_and_runs_no_other_rowproof(drifted):
    other = Path("bin/rowproof")
    other.parent.mkdir()
    other.write_text("#!/bin/sh\necho another project\n")
    other.chmod(0o755)
    assert alone(SITE, *drifted) == "different\n"

    # Here the other project's command has taken the place of ours.
    site = shutil.copytree(SITE, Path(SITE.relative_to(sys.prefix)).absolute())
    assert "has been replaced" in alone(site, *drifted)


def test_a_program_that_gives_no_answer_is_an_error(drifted, monkeypatch):
    for program, reason in [(shutil.which("true"), "before it gave a verdict"), ("absent", "cannot start")]:
        monkeypatch.setenv("ROWPROOFDB_PROGRAM", program)
        with pytest.raises(rowproofdb.Error, match=reason):
            rowproofdb.compare(*(side.url for side in drifted))
