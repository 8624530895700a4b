"""Reader for Reuters-21578's SGML, which is Latin-1 and marks paragraphs by indentation."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from hlgen_jax.core.documents import Article
from hlgen_jax.data.readers.sgml import extract_element, iterate_elements
from hlgen_jax.data.readers.streams import get_format_suffix, open_bytes, read_first_bytes

_ID = re.compile(r'NEWID="(\d+)"')
# Angle brackets hold a ticker after a name, as in Ford <F>, or else the name itself.
_TICKER = re.compile(r"(?<=\S) ?<[A-Z0-9.\-]{1,10}>")
_SIGN_OFF = re.compile(r"^ *reuters? *$", re.IGNORECASE | re.MULTILINE)


def is_reuters(path: Path) -> bool:
    """Whether `path` is in the format of reut2-000.sgm to reut2-021.sgm."""
    return get_format_suffix(path) in (".sgm", ".sgml") and b"<REUTERS " in read_first_bytes(path)


def _clean_text(text: str) -> str:
    spaced = " ".join(re.sub(r">(?=\w)", "> ", text).split())
    return _TICKER.sub("", spaced).replace("<", "").replace(">", "")


def parse_reuters_articles(stream: IO[bytes], name: str) -> Iterator[Article]:
    """Yield each story without its tickers. The all-capitals headline is lower-cased."""
    for number, (content, error) in enumerate(iterate_elements(stream, b"REUTERS"), 1):
        story = content.decode("latin-1").replace("\r", "")
        id_match = _ID.search(story)
        article_id = id_match[1] if id_match else None
        if error:
            yield Article("", id=article_id, error=f"{name}, story {number}: {error}")
            continue
        # Whatever follows the sign-off is another story.
        body = _SIGN_OFF.split(html.unescape(extract_element(story, "BODY")), 1)[0]
        paragraphs = filter(None, map(_clean_text, re.split(r"\n {2,}", body)))
        headline = _clean_text(html.unescape(extract_element(story, "TITLE"))).lower()
        yield Article("\n\n".join(paragraphs), headline, article_id)


def read_reuters(path: Path) -> Iterator[Article]:
    """Yield the stories of the file `path`."""
    with open_bytes(path) as stream:
        yield from parse_reuters_articles(stream, path.name)
