"""Reads a user's file in the format that its suffix, or else its content, indicates."""

import gzip
import io
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.readers.delimited import find_delimiter, read_delimited
from hlgen_jax.data.readers.fields import ReaderOptions
from hlgen_jax.data.readers.graphs import parse_penman
from hlgen_jax.data.readers.json_files import read_json
from hlgen_jax.data.readers.nyt import parse_nitf_article
from hlgen_jax.data.readers.pages import extract_page
from hlgen_jax.data.readers.parquet import read_parquet
from hlgen_jax.data.readers.reuters import parse_reuters_articles
from hlgen_jax.data.readers.sgml import parse_sgml
from hlgen_jax.data.readers.stories import parse_story
from hlgen_jax.data.readers.streams import (
    INVALID_ENCODING,
    MAX_RECORD_BYTES,
    TOO_LARGE,
    TextStream,
    get_format_suffix,
    has_undecoded_bytes,
    open_bytes,
    peek_stream,
    translate_read_errors,
)
from hlgen_jax.data.readers.workbooks import read_workbook

STDIN = Path("-")
FORMAT_BY_SUFFIX = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".csv", ".tsv", ".tab"), "table"),
    **dict.fromkeys((".xlsx", ".xlsm"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "page"),
    **dict.fromkeys((".txt", ".md", ".markdown"), "story"),
}
SUPPORTED_FORMATS = (
    ".jsonl, .json, .csv, .tsv, .parquet, .xlsx, .txt, .md, .html or .amr (plain or .gz), or "
    "the native format of Gigaword, NYT or Reuters"
)
_FORMAT_BY_MAGIC = {b"PK\x03\x04": "workbook", b"PAR1": "parquet"}
_BINARY_READERS = {"workbook": read_workbook, "parquet": read_parquet}
_JSON_START = re.compile(r'\s*\[\s*[{\]]|\s*\{\s*"|(?:.*\n){1,50}\{".*\}\s*(?:\n|$)')
_PROLOG = r"\s*+(?:(?><\?xml.*?>|<!--(?s:.*?)-->)\s*+)*+"
_PAGE_START = re.compile(
    rf"{_PROLOG}<(?:!doctype html|(?:html|head|body|article)[\s>])", re.IGNORECASE
)
# PDF, RTF, or XML: a declaration, or a root element that no HTML fragment starts with.
_UNSUPPORTED_START = re.compile(
    r"%PDF-|\{\\rtf|\s*<(?:\?xml|!DOCTYPE)|"
    rf"{_PROLOG}<(?!(?:p|div|span|section|main|header|figure|table|[uo]l|h\d|a|b|i|em|strong|img|"
    r"br|blockquote|font|center|script|style|meta|title|link|iframe|picture|aside|nav)\b)"
    r"[a-z][\w:.-]*+(?:\s[^<>]*)?>\s*<",
    re.IGNORECASE,
)
_CORPUS_ROOT = re.compile(rb"\W*?(?:<[^<>]*>\s*)*?<(nitf|REUTERS|DOC)[\s>]")


class EmptyExportError(UserError):
    """A file or stream has no articles."""


def _detect_text_format(text: TextStream, suffix_format: str, options: ReaderOptions) -> str:
    """Return `suffix_format`, or if it is "" or "story", the format inferred from `text.head`."""
    if suffix_format not in ("", "story"):
        return suffix_format
    is_page = _PAGE_START.match(text.head)
    if _UNSUPPORTED_START.match(text.head) and not is_page:
        raise UserError(f"Cannot read {text.name}: convert it to {SUPPORTED_FORMATS}.")
    if not suffix_format and (_JSON_START.match(text.head) or not text.head.strip()):
        return "json"
    if options.lines or is_page:
        return "story" if options.lines else "page"
    # Excel's "Unicode Text" is TSV in a .txt file. Prose has a space after its commas.
    head = re.sub("[,;] ", " ", text.head) if suffix_format else text.head
    allows_one_field = not suffix_format and (
        options.text or head.split(None, 1)[0].lower() == "text"
    )
    header_score, _ = find_delimiter(head, options)
    return "table" if header_score >= (1 if allows_one_field else 2) else "story"


def _read_single_article(text: TextStream, file_format: str, article_id: str | None) -> Article:
    """Read a page or a story. A failure is returned in `Article.error`."""
    content = text.read(MAX_RECORD_BYTES + 1).replace("\r\n", "\n").replace("\r", "\n")
    if len(content) > MAX_RECORD_BYTES or has_undecoded_bytes(content):
        message = TOO_LARGE if len(content) > MAX_RECORD_BYTES else INVALID_ENCODING
        return Article("", id=article_id, error=f"{text.name}: {message}")
    try:
        story, headline = extract_page(content) if file_format == "page" else parse_story(content)
    except UserError as error:
        return Article("", id=article_id, error=f"{text.name}: {error}")
    return Article(story, headline, article_id)


def _read_corpus(root_tag: bytes, stream: IO[bytes], name: str) -> Iterable[Article]:
    if root_tag == b"nitf":
        return [parse_nitf_article(stream, name)]
    return parse_sgml(stream, name) if root_tag == b"DOC" else parse_reuters_articles(stream, name)


def _parse_stream(
    stream: IO[bytes], name: str, suffix_format: str, options: ReaderOptions
) -> Iterable[Article]:
    head, stream = peek_stream(stream)
    if head.startswith(b"\x1f\x8b"):
        head, stream = peek_stream(cast(IO[bytes], gzip.GzipFile(fileobj=stream)))
    if reader := _BINARY_READERS.get(_FORMAT_BY_MAGIC.get(head[:4], suffix_format)):
        # Both binary formats store their index at the end of the file, so they must seek.
        if not stream.seekable() or isinstance(getattr(stream, "raw", None), gzip.GzipFile):
            stream = io.BytesIO(stream.read())
        return reader(stream, name, options)
    if suffix_format in ("", "story") and (root := _CORPUS_ROOT.match(head[:1024])):
        return _read_corpus(root[1], stream, name)
    text = TextStream(stream, name, options.encoding)
    if not suffix_format and text.head.lstrip().startswith(("# ::", "# AMR")):
        return parse_penman(text.read_lines(), name)
    file_format = _detect_text_format(text, suffix_format, options)
    if file_format in ("json", "table"):
        if _PAGE_START.match(text.head):
            raise UserError(f"{name} is a web page, not an export: download it again.")
        return read_json(text, options) if file_format == "json" else read_delimited(text, options)
    if file_format == "story" and options.lines:
        return (
            Article(line, id=number, error=error and f"{name}, line {number}: {error}")
            for number, (line, error) in enumerate(text.read_lines(), 1)
        )
    return [_read_single_article(text, file_format, name if suffix_format else None)]


def read_stream(
    stream: IO[bytes], name: str, file_format: str, options: ReaderOptions
) -> Iterator[Article]:
    """Yield the articles of `stream`, in a format of `FORMAT_BY_SUFFIX`, or "" to detect it."""
    article = None
    with translate_read_errors(name):
        for article in _parse_stream(stream, name, file_format, options):
            yield article
    if article is None:
        raise EmptyExportError(
            f"Too few articles in {name}: it has none, so check how it was exported."
        )


def read_export(path: Path, options: ReaderOptions, name: str) -> Iterator[Article]:
    """Yield the articles of `path`, or of standard input for `-`. Ids and errors use `name`."""
    if path == STDIN:
        yield from read_stream(sys.stdin.buffer, "standard input", "", options)
    else:
        with open_bytes(path) as stream:
            yield from read_stream(
                stream, name, FORMAT_BY_SUFFIX.get(get_format_suffix(path), ""), options
            )


def is_single_article_file(path: Path) -> bool:
    """Whether `path` has the suffix of a story or a web page."""
    return FORMAT_BY_SUFFIX.get(get_format_suffix(path)) in ("story", "page")
