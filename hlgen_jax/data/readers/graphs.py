"""Splits PENMAN files into entries without parsing the graphs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hlgen_jax.core.documents import Article
from hlgen_jax.data.readers.streams import get_format_suffix, read_file_lines, read_first_bytes

_METADATA_FIELD = re.compile(r"::(snt|tok|id)(?: +|$)(.*?)(?= +::\w|$)")
_TRAILING_ROLE = re.compile(r"(?:^|\s):\S+$")


@dataclass(frozen=True)
class GraphEntry:
    """One entry of a PENMAN file. `graph` is empty if the entry has only comments."""

    graph: str
    sentence: str = ""
    id: str | None = None


def is_penman(path: Path) -> bool:
    """Whether `path` is a PENMAN file. LDC's releases use the suffix .txt."""
    suffix = get_format_suffix(path)
    has_amr_header = suffix == ".txt" and read_first_bytes(path).startswith((b"# ::", b"# AMR"))
    return has_amr_header or suffix in (".amr", ".penman")


def read_graph_entries(path: Path) -> Iterator[GraphEntry]:
    """Yield the entries of the PENMAN file `path`."""
    return _parse_entries(read_file_lines(path))


def _parse_entries(text_lines: Iterable[tuple[str, str | None]]) -> Iterator[GraphEntry]:
    """Delimit entries by layout, so that unbalanced brackets do not affect the next entry."""
    fields: dict[str, str] = {}
    lines: list[str] = []
    follows_blank_line = False

    def flush_entry() -> Iterator[GraphEntry]:
        if lines or fields:
            yield GraphEntry(
                "\n".join(lines), fields.get("snt") or fields.get("tok", ""), fields.get("id")
            )
        fields.clear()
        lines.clear()

    for line, error in text_lines:
        # An unreadable line becomes an unclosed string, which invalidates only its graph.
        text = ':unreadable "' if error else line.strip()
        if text.startswith("#"):
            new_fields = dict(_METADATA_FIELD.findall(" ".join(text.split())))
            if lines or follows_blank_line or new_fields.keys() & fields.keys():
                yield from flush_entry()
            fields |= new_fields
        elif text:
            starts_graph = line[:1] == "(" and not _TRAILING_ROLE.search(
                lines[-1][-99:] if lines else ""
            )
            if (
                starts_graph
                and "snt" in fields
                and lines
                and lines[0][0] != "("
                and not follows_blank_line
            ):
                # The preceding lines continue a sentence that contains line breaks.
                fields["snt"] = " ".join([fields["snt"], *lines])
                lines.clear()
            if lines and (starts_graph or (follows_blank_line and text[0] not in ":)")):
                yield from flush_entry()
            lines.append(text)
        follows_blank_line = not text
    yield from flush_entry()


def parse_penman(text_lines: Iterable[tuple[str, str | None]], name: str) -> Iterator[Article]:
    """Yield each graph as an article, whose text is its `::snt` or `::tok` comment."""
    for number, entry in enumerate(_parse_entries(text_lines), 1):
        error = None if entry.sentence else f"{name}, graph {number}: no ::snt or ::tok line"
        yield Article(entry.sentence, id=entry.id, error=error, amr=entry.graph)


def read_penman(path: Path) -> Iterator[Article]:
    """Yield the articles of the PENMAN file `path`."""
    return parse_penman(read_file_lines(path), path.name)
