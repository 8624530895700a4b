"""Parsing of publication dates, for splits that hold out the newest articles."""

import re
import warnings
from datetime import UTC, datetime, timedelta

from hlgen_jax.core.errors import UserError

_EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
# An Excel serial day, or a Unix timestamp in seconds or milliseconds.
_NUMERIC_DATE = re.compile(r"(\d{5}|\d{9,10}|\d{12,13})(?:\.\d+)?")
_YEAR_FIRST = re.compile(r"\s*\d{4}")


def _parse_text_date(date: str, day_first: bool) -> float:
    from dateutil import parser

    with warnings.catch_warnings(action="ignore"):  # An unknown time zone is taken as UTC.
        parsed = parser.parse(date[:100], default=datetime(1, 1, 1), dayfirst=day_first)
    if parsed.year == 1:
        raise ValueError(date)
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()


def parse_timestamp(date: str, order: str) -> float | None:
    """Return `date` as a Unix timestamp, or None if it is invalid. `order` is `data.date_order`.

    >>> parse_timestamp("1970-01-02", "unknown"), parse_timestamp("2 Jan 1970", "unknown")
    (86400.0, 86400.0)
    """
    date = date.strip()
    if number := _NUMERIC_DATE.fullmatch(date):
        if len(number[1]) == 5:
            return (_EXCEL_EPOCH + timedelta(float(date))).timestamp()
        return float(date) / (1000 if len(number[1]) > 10 else 1)
    try:
        if _YEAR_FIRST.match(date) or order != "unknown":
            return _parse_text_date(date, order == "day_first" and not _YEAR_FIRST.match(date))
        month_first = _parse_text_date(date, day_first=False)
        day_first = _parse_text_date(date, day_first=True)
    except (ValueError, ArithmeticError):
        return None
    if month_first != day_first:
        raise UserError(
            f"The date {date!r} is ambiguous: --set data.date_order=day_first or month_first."
        )
    return month_first
