"""The manual's Python runs, on the demo's databases."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["guides/ci-and-python.md", "reference/python.md"])
def test_a_pages_python_runs(page):
    subprocess.run([Path(sys.prefix, "bin/rowproof"), "demo", "."], check=True, capture_output=True)
    blocks, names = (
        re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL),
        {},
    )
    assert blocks
    for block in blocks:
        exec(compile(block, page, "exec"), names)  # noqa: S102
    for name, test in names.items():
        if name.startswith("test_"):
            test()
