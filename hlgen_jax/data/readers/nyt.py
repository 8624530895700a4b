"""The New York Times Annotated Corpus (LDC2008T19): one NITF file for each article."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from hlgen_jax.core.documents import Article
from hlgen_jax.data.readers.html_fragments import get_element_text
from hlgen_jax.data.readers.streams import (
    MAX_RECORD_BYTES,
    TOO_LARGE,
    get_format_suffix,
    is_archive,
    open_bytes,
    read_first_bytes,
)

_YEAR = "[12][0-9][0-9][0-9]"
_MONTH = "[01][0-9]"
_LEAD_LABEL = "LEAD: "


def is_nitf(path: Path) -> bool:
    """Whether `path` is a NITF file."""
    return get_format_suffix(path) == ".xml" and b"<nitf" in read_first_bytes(path)


def list_month_files(directory: Path) -> list[Path]:
    """Return the XML files of an unpacked month, such as 1987/01 with 01/0000000.xml, or []."""
    return sorted(directory.rglob("[0-9]*.xml")) if re.fullmatch(_MONTH, directory.name) else []


def list_nyt_months(directory: Path) -> list[Path]:
    """Return each month at or under `directory`: its archive, or else its unpacked directory."""
    years = [year for depth in ("", "*/", "*/*/") for year in directory.glob(depth + _YEAR)]
    if not years and re.fullmatch(_YEAR, directory.resolve().name):
        years = [directory]
    months = []
    for year in years:
        archives = filter(is_archive, sorted(year.glob(f"{_MONTH}.t*")))
        path_by_month = {path.name[:2]: path for path in (*year.glob(_MONTH), *archives)}
        months += [
            path for path in path_by_month.values() if path.is_file() or list_month_files(path)
        ]
    return [directory] if not months and list_month_files(directory) else sorted(months)


def parse_nitf_article(stream: IO[bytes], location: str) -> Article:
    """Return the print headline and the full text. A failure is returned in `Article.error`."""
    content = stream.read(MAX_RECORD_BYTES + 1)
    if len(content) > MAX_RECORD_BYTES:
        return Article("", error=f"{location}: {TOO_LARGE}")
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        return Article("", error=f"{location}: not XML ({error})")
    paragraph_path = 'body/body.content/block[@class="full_text"]/p'
    paragraphs = list(filter(None, map(get_element_text, root.iterfind(paragraph_path))))
    # Articles of the early years start with a labelled duplicate of the lead paragraph.
    if paragraphs and paragraphs[0].startswith(_LEAD_LABEL):
        lead = paragraphs.pop(0).removeprefix(_LEAD_LABEL)
        if lead[:40] not in " ".join(paragraphs):
            paragraphs.insert(0, lead)
    id_element = root.find("head/docdata/doc-id")
    return Article(
        "\n\n".join(paragraphs),
        get_element_text(root.find("body/body.head/hedline/hl1")),
        None if id_element is None else id_element.get("id-string"),
    )


def read_nitf(path: Path) -> Iterator[Article]:
    """Yield the articles of a NITF file or of an unpacked month."""
    for file in list_month_files(path) or [path]:
        with open_bytes(file) as stream:
            yield parse_nitf_article(stream, file.name)
