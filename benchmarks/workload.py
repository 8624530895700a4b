"""Benchmark text: a corpus, or random words shaped as NYT (Zhang et al. 2020) or Gigaword."""

import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from hlgen_jax import Article
from hlgen_jax.data.readers.splits import open_corpus

BATCH_SIZE = 64
# The means of Zhang et al. 2020, Table 1.
SENTENCES = 52
SENTENCE_WORDS = 10.8
HEADLINE_WORDS = 7

PAIR_SOURCE_WORDS = 31
PAIR_TITLE_WORDS = 8
PAIR_NODES = 24


def sample_sentence_lengths(rng: np.random.Generator, count: int = SENTENCES) -> list[int]:
    """Sample one document's sentence lengths, log-normal around the paper's mean."""
    lengths = rng.lognormal(np.log(SENTENCE_WORDS) - 0.6**2 / 2, 0.6, count)
    return np.clip(lengths.round(), 1, 64).astype(int).tolist()


def sample_word_ids(
    rng: np.random.Generator, vocabulary_size: int, shape: tuple[int, ...]
) -> np.ndarray:
    """Sample word ids from a Zipf distribution."""
    return rng.zipf(1.2, shape) % vocabulary_size


def _sample_shape(rng: np.random.Generator, varied: bool) -> tuple[list[int], int]:
    """Sample one document's sentence lengths, and its headline's length."""
    if not varied:
        return sample_sentence_lengths(rng), HEADLINE_WORDS
    lengths: list[int] = []
    while not 20 <= sum(lengths) <= 2000:
        lengths = sample_sentence_lengths(rng, round(rng.gamma(2, (SENTENCES + 1) / 2)))
    return lengths, min(3 + int(rng.poisson(HEADLINE_WORDS - 3.4)), 15)


def write_corpus(path: Path, documents: int = 6000, varied: bool = False) -> Path:
    """Write JSON Lines with enough distinct words to fill both of the paper's vocabularies.

    If `varied`, articles have 20 to 2,000 words and headlines 3 to 15, around the paper's means.
    """
    rng = np.random.default_rng(0)
    # One word in ten is capitalised, so that sentences have entities in common.
    words = np.array([f"{'W' if index % 10 == 9 else 'w'}{index}" for index in range(90_000)])
    with path.open("w") as file:
        for _ in range(documents):
            lengths, headline_length = _sample_shape(rng, varied)
            text = words[sample_word_ids(rng, len(words), (sum(lengths),))]
            sentences = (" ".join(part) for part in np.split(text, np.cumsum(lengths)[:-1]))
            headline = " ".join(words[rng.integers(0, 11_000, headline_length)])
            print(json.dumps({"headline": headline, "text": "\n\n".join(sentences)}), file=file)
    return path


def sample_tree_parents(rng: np.random.Generator) -> list[int]:
    """Sample a tree, and return each node's parent index. Parents precede their children."""
    return [-1] + [int(rng.integers(max(0, node - 6), node)) for node in range(1, PAIR_NODES)]


def write_pairs(path: Path, pairs: int = 12_000) -> Path:
    """Write sentences, titles and graphs with 110,000, 69,000 and 50,000 distinct words."""
    rng = np.random.default_rng(0)
    letters = str.maketrans("0123456789", "abcdefghij")  # Digits would be masked.

    def sample_rows(vocabulary_size: int, width: int) -> list[list[str]]:
        ids = sample_word_ids(rng, vocabulary_size, (pairs * width,))
        ids[: vocabulary_size + vocabulary_size // 10] = (
            np.arange(vocabulary_size + vocabulary_size // 10) % vocabulary_size
        )
        rows = rng.permutation(ids).reshape(pairs, width).tolist()
        return [[f"w{index}".translate(letters) for index in row] for row in rows]

    def format_graph(concepts: list[str], parents: list[int], node: int = 0) -> str:
        children = (child for child, parent in enumerate(parents) if parent == node)
        edges = "".join(
            f" :op{child} {format_graph(concepts, parents, child)}" for child in children
        )
        return f"(n{node} / {concepts[node]}{edges})"

    columns = (
        sample_rows(110_000, PAIR_SOURCE_WORDS),
        sample_rows(69_000, PAIR_TITLE_WORDS),
        sample_rows(50_000, PAIR_NODES),
    )
    with path.open("w") as file:
        for text, title, concepts in zip(*columns, strict=True):
            amr = format_graph(concepts, sample_tree_parents(rng))
            print(
                json.dumps({"headline": " ".join(title), "text": " ".join(text), "amr": amr}),
                file=file,
            )
    return path


# For each paper: its corpus writer, the settings that keep every article, and each config's PyTorch
# baseline.
PAPERS = {
    "slgen": (
        write_corpus,
        ("data.held_out=64",),
        {"slgen": "slgen-int", "slgen_rep_relu": "slgen-rep"},
    ),
    "abs": (
        write_pairs,
        ("data.held_out=64", "text.min_count=1", "data.paper_filter=false"),
        {"abs": "abs", "abs_amr": "abs-amr"},
    ),
}


def write_articles(path: Path, articles: Sequence[Article]) -> Path:
    records = ({"headline": article.headline, "text": article.text} for article in articles)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_corpus(data: Path | None, count: int | None = None) -> list[Article]:
    """Return the first `count` articles of `data`, starting with its test split."""
    splits = open_corpus(data).splits
    return list(islice((article for name in sorted(splits) for article in splits[name]()), count))
