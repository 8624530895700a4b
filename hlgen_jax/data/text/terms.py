"""Sentences as bags of stemmed content words."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from jaxtyping import Float

from hlgen_jax.data.text.lexicon import STOP_WORDS

TermCounts = Float[np.ndarray, "sentence term"]


@lru_cache(2**17)
def get_term(token: str) -> str:
    """Return the Snowball stem of a content word, and "" for any other token.

    >>> [get_term(token) for token in ("Mergers", "the", "42", ",")]
    ['merger', '', '', '']
    """
    import snowballstemmer  # Imported lazily, since a training worker may not have it.

    word = token.lower()
    if not word[0].isalpha() or word in STOP_WORDS:
        return ""
    return snowballstemmer.stemmer("english").stemWord(word)  # Threads cannot share a stemmer.


def list_terms(sentences: Sequence[Sequence[str]]) -> list[list[str]]:
    """Return the terms of each sentence, in order."""
    return [list(filter(None, map(get_term, sentence))) for sentence in sentences]


def count_terms(bags: Sequence[Sequence[str]]) -> TermCounts:
    """Return the term-frequency matrix of `bags`, with a column for each distinct term."""
    term_indices: dict[str, int] = {}
    columns = [
        term_indices.setdefault(term, len(term_indices)) for term in chain.from_iterable(bags)
    ]
    rows = np.repeat(np.arange(len(bags)), list(map(len, bags)))
    counts = np.zeros((len(bags), len(term_indices)))
    np.add.at(counts, (rows, np.array(columns, int)), 1)
    return counts


def compute_cosines(vectors: TermCounts) -> Float[np.ndarray, "sentence sentence"]:
    """Return the cosine similarity of each pair of rows of `vectors`, or 0 for a zero row."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    unit_vectors = vectors / np.where(norms > 0, norms, 1)
    return unit_vectors @ unit_vectors.T
