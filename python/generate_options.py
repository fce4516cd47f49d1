"""Writes rowproofdb/_options.py from the job's schema. Run it when docs/job.schema.json has changed."""

import json
import keyword
import textwrap
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
OUTPUT = HERE / "rowproofdb/_options.py"

PREFACE = '''\
"""The options, for editors and type checkers. generate_options.py writes this file from the job's schema."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from os import PathLike
from typing import Literal, TypedDict

Text = str | PathLike[str]
Amount = int | float | Decimal | timedelta | str
'''


def annotation(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " | ".join(map(annotation, schema["anyOf"]))
    if "enum" in schema:
        return f"Literal[{', '.join(map(json.dumps, schema['enum']))}]"
    match schema["type"]:
        case "array":
            return f"Sequence[{annotation(schema['items'])}]"
        case "object":
            return "Mapping[str, Amount]"
        case "boolean":
            return "bool"
        case "string":
            return "Text"
        case ["boolean", "string"]:
            return "bool | str"
        case ["number", "string"]:
            return "Amount"
        case other:
            raise ValueError(f"give the schema's type {other} an annotation")


def typed_dict(name: str, summary: str, properties: dict[str, Any]) -> str:
    lines = [f"\n\nclass {name}(TypedDict, total=False):", f'    """{summary}"""\n']
    for key, schema in sorted(properties.items()):
        lines.append(f"    {key}{'_' if keyword.iskeyword(key) else ''}: {annotation(schema)} | None")
        words = schema["description"].replace("\\", "\\\\").replace('"', '\\"')
        lines += textwrap.wrap(
            f'"""{words}."""', 110, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False
        )
    return "\n".join(lines) + "\n"


def module(schema: dict[str, Any]) -> str:
    of_job, of_table = (schema["definitions"][part]["properties"] for part in ("defaults", "table"))
    of_table = {key: option for key, option in of_table.items() if key != "name"}
    return (
        PREFACE
        + typed_dict("Options", "Each is the flag of the same name. None leaves it at its default.", of_job)
        + typed_dict("TableOptions", "The options that can differ from table to table.", of_table)
    )


if __name__ == "__main__":
    OUTPUT.write_text(module(json.loads((HERE.parent / "docs/job.schema.json").read_text())))
