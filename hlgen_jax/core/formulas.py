"""Escaping of CSV cells that a spreadsheet program would evaluate as formulas."""

import re

_FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")


def escape_formula(text: str) -> str:
    """Return `text`, after an apostrophe if it starts like a formula.

    >>> escape_formula("=1+1"), escape_formula("1+1")
    ("'=1+1", '1+1')
    """
    return f"'{text}" if _FORMULA_START.match(text) else text


def unescape_formula(text: str) -> str:
    """Return `text` without the apostrophe that `escape_formula` adds."""
    is_escaped = text.startswith("'") and _FORMULA_START.match(text, 1)
    return text[1:] if is_escaped else text
