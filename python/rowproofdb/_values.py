"""Values as the program writes them, turned into Python's own."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

# Python's times stop at microseconds.
CLOCK = re.compile(r"(-?)(\d+):(\d\d):(\d\d)(?:\.(\d{1,6}))?")
INTERVAL = re.compile(r"P(?:(-?\d+)D)?(?:T(-?[\d.]+)S)?")


def value(written: Any) -> Any:
    """A value that Python's type cannot hold exactly, such as the date 0000-00-00, stays as reports spell it."""
    if not isinstance(written, list):
        return written
    kind, spelling = written
    try:
        return READERS[kind](spelling)
    except (ValueError, OverflowError):
        return spelling


def _parts(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    found = pattern.fullmatch(text)
    if found is None:
        raise ValueError(text)
    return found.groups("")


def _span(text: str) -> timedelta:
    sign, hours, minutes, seconds, fraction = _parts(CLOCK, text)
    span = timedelta(
        hours=int(hours), minutes=int(minutes), seconds=int(seconds), microseconds=int(fraction.ljust(6, "0"))
    )
    return -span if sign else span


def _time(text: str) -> time | timedelta:
    """MySQL's TIME may be negative, or longer than a day."""
    span = _span(text)
    return (datetime.min + span).time() if span.days == 0 else span


def _timestamp(text: str) -> datetime:
    day, clock = text.removesuffix("Z").split("T")
    zone = timezone.utc if text.endswith("Z") else None
    return datetime.combine(date.fromisoformat(day), time(), zone) + _span(clock)


def _interval(text: str) -> timedelta:
    days, seconds = _parts(INTERVAL, text)
    whole, _, fraction = seconds.partition(".")
    return timedelta(days=int(days or 0), microseconds=int(whole + fraction.ljust(6, "0")))


READERS: dict[str, Callable[[Any], Any]] = {
    "array": lambda elements: [value(element) for element in elements],
    "bytes": lambda text: bytes.fromhex(text[2:]),
    "date": date.fromisoformat,
    "decimal": Decimal,
    "float": float,
    "interval": _interval,
    "time": _time,
    "timestamp": _timestamp,
    "uuid": UUID,
}
