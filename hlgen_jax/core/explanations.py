"""A model's graph and attention for one article, as NumPy arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from hlgen_jax.core.documents import Document


@dataclass(frozen=True)
class Explanation:
    """The `word` axis indexes `words`, and `token` the flattened `document.sentences`.

    An array that the model does not compute is None. docs/research.md describes each.
    """

    document: Document
    # The words of the generated headline.
    words: Sequence[str] = ()
    edges: Float[np.ndarray, "sentence sentence"] | None = None
    centrality: Float[np.ndarray, " sentence"] | None = None
    on_tokens: Float[np.ndarray, "word token"] | None = None
    on_sentences: Float[np.ndarray, "word sentence"] | None = None
    on_nodes: Float[np.ndarray, "word node"] | None = None
    # The fraction of each word's probability that came from copying.
    copied: Float[np.ndarray, " word"] | None = None

    @property
    def token_sentence_indices(self) -> np.ndarray:
        """The sentence index of each token."""
        lengths = list(map(len, self.document.sentences))
        return np.repeat(np.arange(len(lengths)), lengths)

    def compute_sentence_attention(self) -> Float[np.ndarray, " sentence"] | None:
        """Return the attention to each sentence, averaged over the headline's words."""
        if self.on_tokens is not None:
            return np.bincount(self.token_sentence_indices, self.on_tokens.mean(0))
        return None if self.on_sentences is None else self.on_sentences.mean(0)

    def list_weighted_sentences(self, weights: np.ndarray | None) -> list[tuple[str, float]]:
        """Return each sentence's original text with its fraction of the positive `weights`."""
        weights = (
            np.zeros(len(self.document.original_sentences)) if weights is None else weights.clip(0)
        )
        fractions = weights / (weights.sum() or 1)
        merged: list[tuple[str, float]] = []
        for sentence, fraction in zip(self.document.original_sentences, fractions, strict=True):
            # The segments of an overlong sentence refer to the same string object.
            if merged and merged[-1][0] is sentence:
                fraction += merged.pop()[1]
            merged.append((sentence, float(fraction)))
        return merged

    def list_sentence_importances(self) -> list[tuple[str, float]]:
        """Return each sentence with its fraction of the attention, or else of the centrality."""
        attention = self.compute_sentence_attention()
        return self.list_weighted_sentences(self.centrality if attention is None else attention)
