"""Reader for LDC's <DOC> markup: English Gigaword, Annotated Gigaword and DUC articles.

No XML parser is used: the SGML has no root element and has unescaped ampersands, and 99% of
Annotated Gigaword's XML is annotation to be skipped.
"""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from hlgen_jax.core.documents import Article
from hlgen_jax.data.readers.streams import (
    MAX_RECORD_BYTES,
    NOT_UTF8,
    TOO_LARGE,
    get_format_suffix,
    get_uncompressed_name,
    open_bytes,
    read_first_bytes,
)

_MONTH_FILE = re.compile(r"([a-z]{3}_eng_\d{6})(?:\.xml)?")
_ID = re.compile(r'<DOC\s[^<>]*?id="([^"<>]*)"|<DOCNO>\s*([^<\s]*)')
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_PARSE_TREE = re.compile(r"\(\s*\([A-Z]+ ?\(|\(\s*\([A-Z]+ \S+\)\s*\)")
_TREE_LEAF = re.compile(r"\([^\s()]+ ([^\s()]+)\)")


def is_sgml(path: Path) -> bool:
    """Whether `path` has <DOC> markup, judged by its name or its first bytes."""
    has_markup_suffix = get_format_suffix(path) in (".sgml", ".sgm", ".xml")
    return bool(
        parse_agency_month(path)
        or (has_markup_suffix and re.search(rb"<DOC[\s>]", read_first_bytes(path)))
    )


def parse_agency_month(path: Path) -> str | None:
    """Return the agency and month in a Gigaword file name, such as afp_eng_199405, or None."""
    match = _MONTH_FILE.fullmatch(get_uncompressed_name(path))
    return match[1] if match else None


def extract_element(markup: str, tag: str) -> str:
    """Return the content of the first `tag` element in `markup`, or ""."""
    return markup.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]


def iterate_elements(stream: IO[bytes], tag: bytes) -> Iterator[tuple[bytes, str | None]]:
    """Yield each `tag` element up to the end of its <TEXT>, with an error message or None."""
    start_pattern = re.compile(rb"<%b[\s>]" % tag)
    end_pattern = re.compile(rb"</TEXT>|</%b>|(?=%b)" % (tag, start_pattern.pattern))
    buffer = b""
    position = 0
    while True:
        start = start_pattern.search(buffer, position)
        end = end_pattern.search(buffer, start.end()) if start else None
        position = start.start() if start else max(position, len(buffer) - len(b"<" + tag))
        if start and (end.start() if end else len(buffer)) - position > MAX_RECORD_BYTES:
            yield buffer[position : position + 200], TOO_LARGE
            position = start.end()
        elif end:
            yield buffer[position : end.start()], None if end[0] else "not closed"
            position = end.end()
        elif block := stream.read(2**20):
            buffer = buffer[position:] + block
            position = 0
        else:
            if start:
                yield buffer[position:], "truncated by the end of the file"
            return


def _extract_words(markup: str) -> str:
    """Return a paragraph's text. In Annotated Gigaword, the words are parse tree leaves."""
    text = " ".join(_TAG.sub(" ", markup).split())
    if _PARSE_TREE.match(text):
        text = " ".join(_TREE_LEAF.findall(text)).replace("\\/", "/").replace("\\*", "*")
    return html.unescape(text)


def _parse_document(document: bytes, error: str | None, location: str) -> Article:
    id_match = _ID.search(document[:400].decode(errors="replace"))
    article_id = id_match and (id_match[1] or id_match[2])
    try:
        head, _, body = document.decode().partition("<TEXT>")
    except UnicodeDecodeError:
        error = error or NOT_UTF8
    if error:
        return Article("", id=article_id, error=f"{location}: {error}")
    headline = _extract_words(extract_element(head, "HEADLINE"))
    paragraphs = map(_extract_words, re.split(r"</?P>|\n\s*\n|\n\t", body))
    return Article("\n\n".join(filter(None, paragraphs)), headline, article_id)


def parse_sgml(stream: IO[bytes], name: str) -> Iterator[Article]:
    """Yield one article per <DOC>. An invalid document yields an article with an `error`."""
    number = 0
    for number, (document, error) in enumerate(iterate_elements(stream, b"DOC"), 1):
        yield _parse_document(document, error, f"{name}, document {number}")
    if not number:
        yield Article("", error=f"{name}: no <DOC> element")


def read_sgml(path: Path) -> Iterator[Article]:
    """Yield the articles of the file `path`."""
    with open_bytes(path) as stream:
        yield from parse_sgml(stream, path.name)
