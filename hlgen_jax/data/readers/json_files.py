"""Reader for JSON Lines, and for a JSON array of objects at the top level or nested."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, takewhile
from typing import Any

from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError, describe_cause
from hlgen_jax.data.readers.fields import (
    ReaderOptions,
    find_alternative_columns,
    find_columns,
    get_record_id,
    has_main_field,
    parse_record,
)
from hlgen_jax.data.readers.streams import MAX_RECORD_BYTES, TextStream

# ijson's memory is quadratic in the depth, and its time is quadratic in a string's length.
MAX_JSON_DEPTH = 100
MAX_JSON_ITEM_BYTES = 4 * MAX_RECORD_BYTES

# The start of an array or of an indented object.
_DOCUMENT_START = re.compile(r"\s*(?:\[\s*[{\]]|\{[ \t]*[\r\n])")
# A complete record on the first line, and the start of another on the second.
_JSON_LINES_START = re.compile(r"\s*\S[^\r\n]*[}\]][ \t]*[\r\n]+\{")
_CONTAINER_KEYS = (
    "articles|items|data|results|posts|docs|documents|records|stories|entries|rows|news"
)
_CONTAINER_PREFIX = re.compile(rf"(?:.*\.)?(?:{_CONTAINER_KEYS})", re.IGNORECASE)
_DEPTH_CHANGES = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def _create_article(record: Any, options: ReaderOptions, location: str) -> Article:
    if not isinstance(record, dict):
        return Article("", error=f"{location}: not a JSON object")
    names = tuple(record)
    try:
        columns = find_columns(names, options)
    except UserError as error:
        return Article("", id=get_record_id(record, options), error=f"{location}: {error}")
    return parse_record(record, columns, location, find_alternative_columns(names, options))


def _read_json_lines(text: TextStream, options: ReaderOptions) -> Iterator[Article]:
    """Yield one article per non-empty line. An invalid line yields an article with an `error`."""
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
    for number, (line, error_message) in enumerate(text.read_lines(), 1):
        location = f"{text.name}, line {number}"
        try:
            if error_message:
                yield Article("", error=f"{location}: {error_message}")
            elif line := line.strip().lstrip("\ufeff"):
                yield _create_article(decoder.decode(line), options, location)
        except (ValueError, RecursionError):
            yield Article("", error=f"{location}: not JSON; write one JSON object on each line")


class _BoundedSource:
    """A file object for ijson that checks each chunk against the depth and item size limits."""

    def __init__(self, text: TextStream, item_depth: int) -> None:
        import ijson

        self._text = text
        self._item_depth = item_depth
        self._events = ijson.sendable_list()
        self._parser = ijson.basic_parse_coro(self._events, multiple_values=True)
        self._syntax_errors = ijson.JSONError, ValueError, ArithmeticError, StopIteration
        self._depth = 0
        self._item_bytes = 0

    def read(self, size: int) -> bytes:
        """Return up to `size` characters in UTF-8."""
        chunk = self._text.read(size).encode()
        if not chunk:
            return chunk
        with suppress(*self._syntax_errors):  # The caller's parser reports them.
            self._parser.send(chunk)
        changes = [_DEPTH_CHANGES[event] for event, _ in self._events if event in _DEPTH_CHANGES]
        depths = list(accumulate(changes, initial=self._depth))
        is_new_item = self._events and min(depths) <= self._item_depth
        self._item_bytes = 0 if is_new_item else self._item_bytes + len(chunk)
        self._depth = depths[-1]
        self._events.clear()
        if max(depths) > MAX_JSON_DEPTH:
            raise UserError(
                f"{self._text.name} exceeds the limit of {MAX_JSON_DEPTH} nested JSON values: "
                "export the articles as a flat array."
            )
        if self._item_bytes > MAX_JSON_ITEM_BYTES:
            raise UserError(
                f"{self._text.name} has an item larger than the limit of "
                f"{MAX_JSON_ITEM_BYTES // 2**20} MiB: remove it, or convert the file to JSON Lines."
            )
        return chunk


def _scan_head(head: str) -> tuple[list[tuple[str, str, Any]], bool]:
    """Return the head's prefixed events up to any error, and whether there was no error."""
    import ijson

    basic_events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(basic_events, multiple_values=True)
    is_valid = True
    try:
        parser.send(head.encode(errors="replace"))
    except (ijson.JSONError, ValueError, ArithmeticError, StopIteration):
        is_valid = False
    prefixed_events = ijson.parse(iter(basic_events))
    events = list(takewhile(lambda event: len(event[0]) <= 2 * MAX_JSON_DEPTH, prefixed_events))
    return events, is_valid


def _find_item_prefix(events: list[tuple[str, str, Any]], options: ReaderOptions, name: str) -> str:
    """Return ijson's prefix of the articles, which is "" if the top-level object is one."""
    string_prefixes = {prefix for prefix, event, _ in events if event == "string"}
    keys = dict.fromkeys((prefix, key) for prefix, event, key in events if event == "map_key")
    for prefix, key in keys:
        has_text = not prefix and {key, f"{key}.item", f"{key}.rendered"} & string_prefixes
        if has_text and has_main_field((key,), options, strict=True):
            return ""
    text_keys = {key for key in {key for _, key in keys} if has_main_field((key,), options)}
    arrays = dict.fromkeys(prefix for prefix, event, _ in events if event == "start_array")
    candidates = [f"{prefix}.item" for prefix in arrays if _CONTAINER_PREFIX.fullmatch(prefix)]
    if "" in arrays:
        candidates.insert(0, "item")
    text_prefixes = {prefix for prefix, key in keys if key in text_keys}
    best_prefix, *other_prefixes = [each for each in candidates if each in text_prefixes] or [""]
    for prefix in other_prefixes:
        if not prefix.startswith(f"{best_prefix}."):
            raise UserError(
                f"In {name}, {best_prefix.removesuffix('.item')!r} and "
                f"{prefix.removesuffix('.item')!r} could both be the articles: export one of them."
            )
    return best_prefix or next(iter(candidates), "")


def read_json(text: TextStream, options: ReaderOptions) -> Iterator[Article]:
    """Yield the articles in order. A syntax error in an array raises `UserError`."""
    if _JSON_LINES_START.match(text.head):
        yield from _read_json_lines(text, options)
        return
    import ijson

    # The first items of a top-level array show whether they are the articles.
    is_array = text.head.lstrip().startswith("[")
    events, is_valid = _scan_head(text.head[: 2**17] if is_array else text.head)
    prefix = _find_item_prefix(events, options, text.name)
    first_line, _, other_lines = text.head.strip().partition("\n")
    spans_lines = is_valid and other_lines and not first_line.rstrip().endswith(("}", "]"))
    if not (prefix or spans_lines or _DOCUMENT_START.match(text.head)):
        yield from _read_json_lines(text, options)
        return
    source = _BoundedSource(text, item_depth=len(prefix.split(".")) if prefix else 0)
    number = 0
    try:
        records = ijson.items(source, prefix, multiple_values=True, buf_size=2**17)
        for number, record in enumerate(records, 1):
            yield _create_article(record, options, f"{text.name}, item {number}")
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        raise UserError(
            f"{text.name} is not JSON after {number:,} items ({describe_cause(error)}): "
            "fix its syntax."
        ) from error
