"""Reader for DUC-2003 and DUC-2004 task 1 in NIST's layout: one file per article or summary."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.readers.sgml import read_sgml
from hlgen_jax.data.readers.streams import read_file_lines

_DOCUMENT_ID = r"[A-Z]{3}\d{8}\.\d{4}"
# Such as d30001t/APW19981016.0240, and its summary D30001.P.10.T.A.APW19981016.0240.
_ARTICLE_PATH = re.compile(rf"(D\d+)[A-Z]?/({_DOCUMENT_ID})")
_SUMMARY_NAME = re.compile(rf"(D\d+)\.P\.10\.[A-Z]\.[A-Z]\.({_DOCUMENT_ID})(?:\.\w+)?")
_DATELINE = re.compile(r"^[A-Z][A-Z.' ]{2,30}(?:, [\w. ]{2,30})? ?(?:\(\w+\) ?(?:--|_|-)|--|_) ")


def list_duc_files(directory: Path) -> dict[Path, list[Path]]:
    """Map each article under `directory` that has NIST model summaries to those summaries."""
    articles = {}
    summaries: dict[tuple[str, ...], dict[str, Path]] = defaultdict(dict)
    for path in sorted(directory.rglob("*.[0-9][0-9][0-9][0-9]*")):
        if match := _ARTICLE_PATH.fullmatch(f"{path.parent.name}/{path.name}".upper()):
            articles[match.groups()] = path
        elif match := _SUMMARY_NAME.fullmatch(path.name.upper()):
            summaries[match.groups()][path.name] = path
    if articles and not summaries:
        raise UserError(
            f"{directory} has DUC articles but no summaries: unpack task 1's model summaries there."
        )
    return {articles[key]: [*summaries[key].values()] for key in sorted(articles) if summaries[key]}


def read_duc(directory: Path) -> Iterator[Article]:
    """Yield each article without its dateline, and with all of its references."""
    for path, summary_paths in list_duc_files(directory).items():
        article = next(read_sgml(path))
        summaries = [list(read_file_lines(summary_path)) for summary_path in summary_paths]
        headline, *references = (" ".join(line for line, _ in lines).strip() for lines in summaries)
        errors = (f"{path.name}: a summary is {error}" for _, error in chain(*summaries) if error)
        yield Article(
            _DATELINE.sub("", article.text),
            headline,
            path.name,
            article.error or next(errors, None),
            references=tuple(references),
        )
