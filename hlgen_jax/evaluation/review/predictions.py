"""Reads the headlines, candidates and warnings in a file that `decode` wrote."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hlgen_jax.core.errors import UserError
from hlgen_jax.core.remote import get_local_copy
from hlgen_jax.data.readers.exports import FORMAT_BY_SUFFIX
from hlgen_jax.data.readers.streams import get_format_suffix, read_file_lines
from hlgen_jax.evaluation.review.table_files import read_table

# The warnings of `decoding.reading`, which describe the input and not the headline.
_ARTICLE_NOTICE = re.compile(
    r"the article was cut after \d+ tokens"
    r"|the AMR (?:graph|tree) [^;]*"
    r"|its AMR graph is from [^;]*; training's, from [^;]*"
)
_CANDIDATE_COLUMN = re.compile(r"candidate_(\d+)")


@dataclass(frozen=True)
class Prediction:
    """A headline, which is empty after a failure, and whether a warning was about it."""

    headline: str
    is_warned: bool = False


@dataclass(frozen=True)
class ArticlePredictions:
    """One system's output for one article."""

    article_id: str
    best: Prediction
    further_candidates: list[Prediction]


def has_headline_warning(warnings: str) -> bool:
    """Whether `warnings`, joined by semicolons, has any that is not a notice about the article.

    >>> has_headline_warning("the article was cut after 400 tokens")
    False
    >>> has_headline_warning('the article was cut after 400 tokens; "Oslo" is repeated')
    True
    """
    return bool(_ARTICLE_NOTICE.sub("", warnings).strip("; "))


def _parse_candidate(record: Mapping[str, Any]) -> Prediction:
    headline = record["headline"] or ""
    warnings = "; ".join(record.get("warnings") or ())
    return Prediction(headline.strip(), has_headline_warning(warnings))


def _read_json_lines(path: Path) -> Iterator[ArticlePredictions]:
    for number, (line, read_error) in enumerate(read_file_lines(get_local_copy(path)), 1):
        if read_error:
            raise UserError(f"{path}, line {number} is {read_error}.")
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            candidates = list(map(_parse_candidate, record.get("candidates") or ()))
            yield ArticlePredictions(str(record["id"]), _parse_candidate(record), candidates[1:])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(
                f"{path}, line {number} is not a JSON object with an id and a headline: "
                "give a file that `decode` wrote."
            ) from error


def _parse_row(row: Mapping[str, str]) -> ArticlePredictions:
    def parse_cells(headline_column: str, warnings_column: str) -> Prediction:
        is_warned = has_headline_warning(row.get(warnings_column, ""))
        return Prediction(row.get(headline_column, ""), is_warned)

    matches = filter(None, map(_CANDIDATE_COLUMN.fullmatch, row))
    candidates = [parse_cells(match[0], f"warnings_{match[1]}") for match in matches]
    return ArticlePredictions(row.get("id", ""), parse_cells("headline", "warnings"), candidates)


def read_predictions(path: Path) -> list[ArticlePredictions]:
    """Return the records of `path`, which is JSON Lines or a table."""
    if FORMAT_BY_SUFFIX.get(get_format_suffix(path)) in ("table", "workbook"):
        return list(map(_parse_row, read_table(path, ("headline", "id")).values()))
    return list(_read_json_lines(path))
