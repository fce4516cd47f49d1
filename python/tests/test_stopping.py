"""However Python is stopped, the server's query ends and no frame stays on disk."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

CALLER = """
import signal, pyarrow, rowproofdb
# A shell's background job starts with SIGINT ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    rowproofdb.compare(input(), pyarrow.table({"id": [1]}), "slow", key="id")
except KeyboardInterrupt:
    print("interrupted", flush=True)
    input()
"""

SLEEPING = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"


def wait_until(condition):
    deadline = time.monotonic() + 50
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_a_signal_to_python_alone_cancels_the_query(shop, scratch, how):
    database = shop("postgres")
    database.run("CREATE VIEW slow AS SELECT 1 AS id FROM pg_sleep(600)")
    with subprocess.Popen(
        [sys.executable, "-c", CALLER], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as python:
        try:
            python.stdin.write(f"{database.address}\n".encode())
            python.stdin.flush()
            wait_until(lambda: database.run(SLEEPING))
            [folder] = scratch.iterdir()
            assert folder.stat().st_mode & 0o077 == 0 and (folder / "target/slow.arrows").exists()
            [program] = [path for path in Path("/proc").glob("[0-9]*") if is_child(path, python.pid)]
            for given in ("cmdline", "environ"):
                assert database.url.database.encode() not in (program / given).read_bytes()

            python.send_signal(how)
            if how == signal.SIGINT:
                assert python.stdout.readline() == b"interrupted\n"
                assert not program.exists() and not folder.exists()
            wait_until(lambda: not database.run(SLEEPING) and not folder.exists())
        finally:
            python.kill()


def is_child(process, parent):
    try:
        return f"\nPPid:\t{parent}\n" in (process / "status").read_text()
    except OSError:
        return False
