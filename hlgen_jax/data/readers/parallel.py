"""Matches the graphs of a parallel AMR file to articles. An unmatched article gets no graph."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.readers.graphs import GraphEntry, is_penman, read_graph_entries
from hlgen_jax.data.readers.lines import find_sibling_file
from hlgen_jax.data.readers.streams import read_file_lines

# The number of graphs that an article is compared with. Up to half may be earlier, unmatched ones.
_WINDOW_SIZE = 16
# A sentence's prefix must occur within the article's prefix. Lengths are in characters.
_ARTICLE_PREFIX_LENGTH = 900
_SENTENCE_PREFIX_LENGTH = 400
_UNKNOWN_TOKEN = re.compile(r"<unk>|\bUNK\b")
_IGNORED_TEXT = re.compile(r"-[lr][rsc]b-|[^a-z0-9]")

_ArticleGraphPairs = Iterator[tuple[Article, str]]


def find_graph_file(path: Path) -> Path | None:
    """Return the parallel AMR file, such as train.article.amr or train.amr, or None."""
    if not path.is_file() or is_penman(path):
        return None
    parts = path.name.removesuffix(".gz").split(".")
    names = (".".join([*parts[:end], "amr"]) for end in range(len(parts), 0, -1))
    files = (find_sibling_file(path, name) for name in names)
    return next((file for file in files if file and file != path), None)


class _NormalisedText(NamedTuple):
    """A text's letters and digits, split at unknown words. It is independent of tokenization."""

    segments: list[str]
    has_masked_digits: bool


def _normalise_prefix(text: str, max_length: int = _ARTICLE_PREFIX_LENGTH) -> _NormalisedText:
    prefix = text if len(text) <= max_length else text[:max_length].rpartition(" ")[0]
    segments = _UNKNOWN_TOKEN.split(html.unescape(prefix))
    return _NormalisedText(
        [_IGNORED_TEXT.sub("", segment.lower()) for segment in segments], "#" in prefix
    )


def _contains_sentence(article: _NormalisedText, sentence: _NormalisedText) -> bool:
    """Whether `sentence` occurs in `article`. Either may have masked digits or unknown words."""
    inner, outer = sentence.segments, article.segments
    if sentence.has_masked_digits or article.has_masked_digits:
        inner = [re.sub(r"\d", "", segment) for segment in inner]
        outer = [re.sub(r"\d", "", segment) for segment in outer]
    # If only the article has unknown words, search for its segments in the sentence instead.
    if len(outer) > len(inner) == 1:
        inner, outer = outer, inner
    remainder = "".join(outer)
    for segment in filter(None, inner):
        _, match, remainder = remainder.partition(segment)
        if not match:
            return False
    return any(inner) or inner == outer


class _GraphCandidate(NamedTuple):
    """A graph, with the sentence or id that identifies its article."""

    graph: str
    sentence: _NormalisedText | None
    id: str | None

    def matches_article(self, article: Article, prefix: _NormalisedText) -> bool:
        if self.sentence:
            return _contains_sentence(prefix, self.sentence)
        return self.id == str(article.id)


def _create_candidate(entry: GraphEntry, use_id: bool) -> _GraphCandidate:
    sentence = (
        _normalise_prefix(entry.sentence, _SENTENCE_PREFIX_LENGTH) if entry.sentence else None
    )
    return _GraphCandidate(entry.graph, sentence, entry.id if use_id else None)


def attach_graphs(
    read_articles: Callable[[], Iterable[Article]], graph_path: Path, source_name: str
) -> Iterator[Article]:
    """Yield each article with its graph from `graph_path`, or "". An inline graph has priority."""
    # Match by id only if the graphs' ids are article ids, rather than a parser's numbering.
    unknown_ids = {entry.id for entry in islice(read_graph_entries(graph_path), 1000)} - {None}
    article_count = 0
    for article in read_articles():
        article_count += 1
        unknown_ids.discard(str(article.id))
    use_ids = not unknown_ids
    label_counts = Counter(
        bool(entry.sentence or (use_ids and entry.id)) for entry in read_graph_entries(graph_path)
    )
    graph_count = label_counts.total()
    mismatch_error = UserError(
        f"{source_name} has {article_count:,} articles and {graph_path} has {graph_count:,} "
        "graphs, which cannot be matched: give each graph, in order, a `# ::snt` line with its "
        "sentence."
    )
    candidates = (_create_candidate(entry, use_ids) for entry in read_graph_entries(graph_path))
    if graph_count == article_count and label_counts[False]:
        pairs = _match_by_index(read_articles(), candidates)
    elif label_counts[True] > graph_count / 2:
        pairs = _match_by_label(read_articles(), candidates, mismatch_error)
    elif _has_graph_per_line(graph_path, article_count):
        lines = (line for line, _ in read_file_lines(graph_path))
        pairs = zip(read_articles(), lines, strict=False)
    else:
        raise mismatch_error
    return (replace(article, amr=article.amr or graph.strip()) for article, graph in pairs)


def _match_by_index(
    articles: Iterable[Article], candidates: Iterator[_GraphCandidate]
) -> _ArticleGraphPairs:
    for article, candidate in zip(articles, candidates, strict=True):
        is_labelled = candidate.sentence or candidate.id
        is_match = not is_labelled or candidate.matches_article(
            article, _normalise_prefix(article.text)
        )
        yield article, candidate.graph if is_match else ""


def _match_by_label(
    articles: Iterable[Article], candidates: Iterator[_GraphCandidate], mismatch_error: UserError
) -> _ArticleGraphPairs:
    window: list[_GraphCandidate] = []
    for article in articles:
        window += islice(candidates, _WINDOW_SIZE - len(window))
        prefix = _normalise_prefix(article.text)
        matches = (i for i, graph in enumerate(window) if graph.matches_article(article, prefix))
        index = next(matches, None)
        yield article, "" if index is None else window.pop(index).graph
        # Discard the graphs that are more than half a window behind the match.
        del window[: max(0, (index or 0) - _WINDOW_SIZE // 2)]
    if next(candidates, None):
        raise mismatch_error


def _has_graph_per_line(path: Path, article_count: int) -> bool:
    """Whether `path` has one line per article, rather than graphs separated by blank lines."""
    line_number = last_graph_line = 0
    has_adjacent_graphs = False
    for line_number, (line, error) in enumerate(read_file_lines(path), 1):
        if error or line.strip():
            if line.startswith((" ", "\t", ":", "#")):
                return False
            has_adjacent_graphs |= 0 < last_graph_line == line_number - 1
            last_graph_line = line_number
    return has_adjacent_graphs and last_graph_line <= article_count <= line_number
