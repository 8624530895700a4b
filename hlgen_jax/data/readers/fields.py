"""Maps an export's columns or keys to article fields, and converts a record to an `Article`."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from typing import Any

from hlgen_jax.config import DataConfig
from hlgen_jax.core.documents import Article, ArticleId
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.readers.markup import extract_body_text, extract_plain_text
from hlgen_jax.data.readers.streams import (
    INVALID_ENCODING,
    MAX_RECORD_BYTES,
    TOO_LARGE,
    has_undecoded_bytes,
)

# Each field's column names, in groups by priority. Two matches within a group are ambiguous.
_COLUMN_ALIASES = {
    "text": (
        "text",
        "body content article story articletext articlebody articlecontent bodytext bodyhtml "
        "fulltext maintext storytext storybody newstext postcontent contenthtml html document "
        "fullstory fullarticle fullcontent fullbody",
        "description",
    ),
    "headline": (
        "headline",
        "title",
        "heading hed articletitle articleheadline storytitle storyheadline newstitle posttitle "
        "webtitle headlinetext",
    ),
    "id": ("id", "articleid", "storyid", "postid", "docid", "uuid", "guid"),
    "date": (
        "date",
        "published publishedat publishedon publisheddate publishdate publicationdate pubdate "
        "datepublished postdate",
        "created createdat timestamp datetime",
    ),
    "amr": ("amr",),
}
_STORY_COLUMN_NAME = re.compile(
    "body|content|(?<!hi)story|article|(?<!con)text|full|copy(?!r)|paragraphs"
)
_METADATA_COLUMN_NAME = re.compile("comment|related|author|caption|disclaimer|footer")
_MIN_STORY_WORDS = 12
_FULL_PAGE_TAG = re.compile(r"<(?:html|body)[\s>]", re.IGNORECASE)
# The apostrophe that `decode` prepends to stop a spreadsheet from evaluating a cell.
_FORMULA_ESCAPE = re.compile(r"^'(?=\s*[=+\-@])")


@dataclass(frozen=True)
class ReaderOptions:
    """The user's column names and encoding. An empty column name is detected from the header."""

    text: str = ""
    headline: str = ""
    id: str = ""
    date: str = ""
    encoding: str = ""
    # Whether a text file has one article per line.
    lines: bool = False
    # The fields that a record must have a column for. Training needs headlines too.
    required_fields: tuple[str, ...] = ("text",)

    @classmethod
    def for_training(cls, data: DataConfig) -> "ReaderOptions":
        """Return the options in `data`, requiring the fields that training needs."""
        names = data.text_column, data.headline_column, data.id_column, data.date_column
        fields = ("text", "headline", "date") if data.split_by == "date" else ("text", "headline")
        return cls(*names, data.encoding, required_fields=fields)


@lru_cache(4096)
def _normalise_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _match_columns(field: str, names: tuple[str, ...], options: ReaderOptions) -> list[list[str]]:
    """Return the `names` that may hold `field`, in non-empty groups by descending priority."""
    if option := getattr(options, field, ""):
        groups = [
            [name for name in names if name == option],
            [name for name in names if _normalise_name(name) == _normalise_name(option)],
        ]
    else:
        groups = [
            [name for name in names if _normalise_name(name) in aliases.split()]
            for aliases in _COLUMN_ALIASES[field]
        ]
    return list(filter(None, groups))


def score_header(names: tuple[str, ...], options: ReaderOptions) -> int:
    """Return the number of fields that have a matching column in `names`."""
    return sum(bool(_match_columns(field, names, options)) for field in _COLUMN_ALIASES)


def has_main_field(names: tuple[str, ...], options: ReaderOptions, strict: bool = False) -> bool:
    """Whether one of `names` matches the first required field, which is normally the text.

    `strict` excludes "description", since a feed or a sheet may also have a description.
    """
    matches = chain(*_match_columns(options.required_fields[0], names, options))
    return any(not strict or _normalise_name(name) != "description" for name in matches)


def get_record_id(record: Mapping[str, Any], options: ReaderOptions) -> ArticleId:
    """Return the id of `record`, even if it has no text column."""
    groups = _match_columns("id", tuple(record), options)
    return normalise_id(record[groups[0][0]]) if groups else None


@lru_cache(256)
def find_columns(
    names: tuple[str, ...], options: ReaderOptions, is_table: bool = False
) -> dict[str, str]:
    """Map each field to its column. The caller prefixes a `UserError` with the file name."""
    columns: dict[str, str] = {}
    for field in _COLUMN_ALIASES:
        is_required = field in options.required_fields
        if field == "text" and not is_required:
            continue
        unused_names = tuple(name for name in names if name not in columns.values())
        groups = _match_columns(field, unused_names, options)
        matches = groups[0] if groups else []
        # In JSON, `text` is the documented key. In a table, it may be a teaser next to the body.
        if is_table and field == "text" and not options.text:
            matches = [
                name for name in chain(*groups) if _normalise_name(name) != "description"
            ] or matches
        hint = f"give --{field}-column"
        if len(matches) > 1 and is_required:
            raise UserError(f"{matches[0]!r} and {matches[1]!r} could both be the {field}: {hint}")
        option = getattr(options, field, "")
        if matches:
            columns[field] = matches[0]
        elif option or (is_required and (is_table or field == options.required_fields[0])):
            name_list = ", ".join(ascii(name[:30]) for name in names[:12]) or "nothing"
            noun = "column" if is_table else "field"
            raise UserError(f"no {option or field!r} {noun} (it has {name_list}): {hint}")
    return columns


@lru_cache(256)
def find_alternative_columns(
    names: tuple[str, ...], options: ReaderOptions, is_table: bool = False
) -> tuple[str, ...]:
    """Return the columns that may hold the story if the text column holds only a teaser."""
    columns = find_columns(names, options, is_table)
    if options.text or "text" not in columns:
        return ()
    unused_names = [
        name
        for name in names
        if name not in columns.values() and not _METADATA_COLUMN_NAME.search(name.lower())
    ]
    if _normalise_name(columns["text"]) == "description":
        return tuple(unused_names)
    return tuple(name for name in unused_names if _STORY_COLUMN_NAME.search(name.lower()))


def _find_longer_column(
    record: Mapping[str, Any], alternative_columns: Sequence[str], text: str
) -> str | None:
    """Return the first of `alternative_columns` with over twice the word count of `text`."""
    for name in alternative_columns:
        alternative_text = _convert_to_text(record.get(name)) or ""
        # A crawler may store the full page next to the extracted story.
        if len(alternative_text) > 2 * len(text) and not _FULL_PAGE_TAG.search(alternative_text):
            word_count = len(extract_body_text(alternative_text[:MAX_RECORD_BYTES]).split())
            if word_count >= _MIN_STORY_WORDS and word_count > 2 * len(text.split()):
                return name
    return None


def normalise_id(value: Any) -> ArticleId:
    """Return a string, an integer or None unchanged, and any other id as JSON text."""
    if isinstance(value, Decimal):
        return str(value)
    return value if isinstance(value, str | int | None) else json.dumps(value, default=str)


def _convert_to_text(value: Any) -> str | None:
    """Convert a string, a paragraph list or WordPress's `rendered` to text, or return None."""
    if isinstance(value, dict):
        value = value.get("rendered", False)
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return "\n\n".join(value)
    return value or "" if isinstance(value, str | None) else None


def parse_record(
    record: Mapping[str, Any],
    columns: Mapping[str, str],
    location: str,
    alternative_columns: Sequence[str] = (),
) -> Article:
    """Convert `record` to a plain-text `Article`. Errors are prefixed with `location`."""
    values = {field: record.get(column) for field, column in columns.items()}
    article_id = normalise_id(values.get("id"))
    text = _convert_to_text(values.get("text"))
    if text is None or len(text) > MAX_RECORD_BYTES:
        message = "not a string" if text is None else TOO_LARGE
        return Article("", id=article_id, error=f"{location}: {columns['text']!r} is {message}")
    if longer_column := _find_longer_column(record, alternative_columns, text):
        message = (
            f"{columns['text']!r} may be a teaser, since {longer_column!r} is much longer: "
            "give --text-column"
        )
        return Article("", id=article_id, error=f"{location}: {message}")
    # Only a record without the field invokes the parser. Null is the output of a failed parser.
    amr = str(values["amr"] or "") if "amr" in values else None
    headline = extract_plain_text(_convert_to_text(values.get("headline")) or "")
    return Article(
        extract_body_text(text), headline, article_id, amr=amr, date=str(values.get("date") or "")
    )


def parse_row(
    cells: Mapping[str, str],
    columns: Mapping[str, str],
    location: str,
    alternative_columns: Sequence[str] = (),
) -> Article:
    """Convert a table row as `parse_record` does, treating an empty cell as a missing value."""
    values = {
        name: _FORMULA_ESCAPE.sub("", cells.get(name, "").strip()) for name in columns.values()
    }
    if any(map(has_undecoded_bytes, values.values())):
        return Article("", error=f"{location}: {INVALID_ENCODING}")
    nonempty_columns = {
        field: name for field, name in columns.items() if values[name] or field == "text"
    }
    return parse_record({**cells, **values}, nonempty_columns, location, alternative_columns)
