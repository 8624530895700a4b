"""Build the Reuters or AllSides splits of docs/results.md from a downloaded copy of the source.

docs/datasets.md lists the sources and their terms of use.
"""

import argparse
import gzip
import hashlib
import html
import json
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

# Positions in hash order. No split uses the first 1,000 articles.
SPLITS = {"test": slice(1000, 2000), "valid": slice(2000, 2500), "train": slice(2500, 17_500)}
HEADLINE_WORD_COUNTS = range(3, 16)
TEXT_WORD_COUNTS = range(20, 2001)
# Articles are duplicates if their texts start with this many identical word characters.
DUPLICATE_PREFIX_LENGTH = 120
_READ_ERRORS = OSError, EOFError, ValueError, tarfile.TarError, zipfile.BadZipFile, zlib.error


class Example(NamedTuple):
    """One line of a split."""

    id: str
    headline: str
    text: str


class Dataset(NamedTuple):
    """How to read a source, and the checksum that each split has if the source is intact."""

    file_pattern: str
    parse_file: Callable[[bytes], Iterable[Example]]
    checksums: Mapping[str, str]


def collapse_whitespace(text: str) -> str:
    """Return `text` on one line, with single spaces."""
    return " ".join(text.split())


def join_paragraphs(paragraphs: Iterable[str]) -> str:
    """Return the non-empty `paragraphs`, one on each line."""
    return "\n".join(filter(None, map(collapse_whitespace, paragraphs)))


def extract_element(tag: str, markup: str) -> str:
    """Return the unescaped content of the first `tag` element, or "" if there is none."""
    match = re.search(f"<{tag}>(.*?)</{tag}>", markup, re.DOTALL)
    return html.unescape(match[1]) if match else ""


def parse_reuters_file(content: bytes) -> Iterator[Example]:
    """Yield the stories of one SGML file, with lower-case headlines that have no tickers.

    This does not use the package's Reuters reader, so that changing it cannot change the splits.
    """
    markup = content.decode("latin-1").replace("\r", "")
    for story_id, story in re.findall(r'NEWID="(\d+)"(.*?)</REUTERS>', markup, re.DOTALL):
        title = re.sub(r"<[A-Z0-9.]{1,7}>|[<>]", " ", extract_element("TITLE", story))
        body = re.sub(r"(?i)reuter\W*$", "", extract_element("BODY", story))
        text = join_paragraphs(re.split(r"\n {2,}", body))
        yield Example(story_id, collapse_whitespace(title).lower(), text)


def parse_allsides_file(content: bytes) -> Iterator[Example]:
    """Yield the article of one JSON file."""
    record = json.loads(content)
    text = join_paragraphs(record["content_original"].split("\n"))
    yield Example(record["ID"], collapse_whitespace(record["title"]), text)


DATASETS = {
    "reuters": Dataset(
        "*/reut2-*.sgm",
        parse_reuters_file,
        {"test": "b6326e63b91bc4f5", "valid": "a30666d93fde17d4", "train": "f5b9366ad31caf87"},
    ),
    "allsides": Dataset(
        "*/jsons/*.json",
        parse_allsides_file,
        {"test": "d1b47e5500d52194", "valid": "2a42ee47bc381550", "train": "af83050d7c6e91a6"},
    ),
}


def read_source_files(source: Path, pattern: str) -> dict[str, bytes]:
    """Return the files that match `pattern` in a directory, zip or tar archive, by base name."""

    def is_selected(name: str) -> bool:
        return fnmatch(f"/{name}", pattern) and not Path(name).name.startswith(".")

    if source.is_dir():
        paths = (path for path in source.resolve().rglob("*") if is_selected(path.as_posix()))
        return {path.name: path.read_bytes() for path in paths}
    if zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            names = filter(is_selected, archive.namelist())
            return {Path(name).name: archive.read(name) for name in names}
    if not tarfile.is_tarfile(source):
        raise ValueError("it is not a directory, a zip archive or a tar archive")
    with tarfile.open(source) as archive:
        members = (member for member in archive if member.isfile() and is_selected(member.name))
        return {Path(member.name).name: archive.extractfile(member).read() for member in members}


def read_examples(dataset: Dataset, source: Path) -> Iterator[Example]:
    """Yield the examples of `source`, in the order of their file names."""
    files = read_source_files(source, dataset.file_pattern)
    if not files:
        raise ValueError(f"no file matches {dataset.file_pattern}")
    for name in sorted(files):
        try:
            yield from dataset.parse_file(files[name])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{name} is malformed: {error!r}") from error


def normalize_text(text: str) -> str:
    """Return the word characters of `text`, in lower case."""
    return re.sub(r"\W+", "", text.lower())


def filter_examples(examples: Iterable[Example]) -> Iterator[Example]:
    """Drop examples of the wrong length, texts that start with their headline, and duplicates."""
    seen_prefixes = set()
    for example in examples:
        if len(example.headline.split()) not in HEADLINE_WORD_COUNTS:
            continue
        if len(example.text.split()) not in TEXT_WORD_COUNTS:
            continue
        text = normalize_text(example.text)
        prefix = text[:DUPLICATE_PREFIX_LENGTH]
        if prefix not in seen_prefixes and not text.startswith(normalize_text(example.headline)):
            seen_prefixes.add(prefix)
            yield example


def hash_headline(example: Example) -> bytes:
    """Return the sort key of `example`, which puts equal headlines next to each other."""
    return hashlib.sha1(normalize_text(example.headline).encode()).digest()


def split_examples(examples: Iterable[Example]) -> dict[str, list[Example]]:
    """Return the examples of each split. Equal headlines keep their input order."""
    ordered = sorted(filter_examples(examples), key=hash_headline)
    return {name: ordered[positions] for name, positions in SPLITS.items()}


def write_split(examples: Iterable[Example], path: Path) -> str:
    """Write gzipped JSON Lines, and return the first 16 digits of the uncompressed SHA-256."""
    lines = (json.dumps(example._asdict(), ensure_ascii=False) + "\n" for example in examples)
    content = "".join(lines).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, compresslevel=6, mtime=0))
    return hashlib.sha256(content).hexdigest()[:16]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.datasets", description=__doc__)
    parser.add_argument("dataset", choices=DATASETS)
    parser.add_argument("source", type=Path, help="a tar or zip archive, or a directory")
    parser.add_argument("output", type=Path, help="the directory for SPLIT.jsonl.gz")
    args = parser.parse_args(arguments)
    dataset = DATASETS[args.dataset]
    try:
        splits = split_examples(read_examples(dataset, args.source))
    except _READ_ERRORS as error:
        sys.exit(f"Cannot read {args.dataset} from {args.source}: {error}")
    mismatches = []
    for name, examples in splits.items():
        path = args.output / f"{name}.jsonl.gz"
        try:
            checksum = write_split(examples, path)
        except OSError as error:
            sys.exit(f"Cannot write {path}: {error}")
        print(f"{path}: {len(examples):,} articles, SHA-256 {checksum}")
        if checksum != dataset.checksums[name]:
            mismatches.append(f"{name} (expected {dataset.checksums[name]})")
    if mismatches:
        sys.exit(f"Wrong checksum for {', '.join(mismatches)}: the source is incomplete or edited.")
    print("All checksums match.")


if __name__ == "__main__":
    main()
