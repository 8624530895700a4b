"""How a model's tokens make words: which a search may use, and how a hypothesis becomes text."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Array

from hlgen_jax.config import TextConfig
from hlgen_jax.core.documents import Document
from hlgen_jax.data.records.buckets import Arrays
from hlgen_jax.data.records.features import mask_tokens
from hlgen_jax.data.text.casing import restore_case
from hlgen_jax.data.text.surface import get_number_masks, render_headline, restore_numbers
from hlgen_jax.data.text.symbols import SymbolRestorer
from hlgen_jax.data.text.tokens import TOKENIZERS, normalise_text
from hlgen_jax.data.text.vocabulary import Vocabularies
from hlgen_jax.models.base.constraints import build_word_constraints, mask_next_tokens


class TokenizerAdapter:
    """For a model with a word vocabulary. A family with subwords subclasses it."""

    # The vocabulary that the decoder writes in.
    vocabulary_name: ClassVar[str] = "headline"
    # The arrays of a batch that `make_token_mask` reads.
    mask_inputs: ClassVar[tuple[str, ...]] = ("usable",)

    def __init__(self, text: TextConfig, vocabularies: Vocabularies, case: str) -> None:
        """`case` is the style of the training headlines: "sentence", "title" or "upper"."""
        self.text, self.case = text, case
        self.vocabulary = vocabularies[self.vocabulary_name]
        self.prose = vocabularies.get("source", self.vocabulary)
        self.constraints = self.build_constraints()
        self.usable = self.mark_usable_tokens(vocabularies)

    def build_constraints(self) -> Any:
        """Return the table over the vocabulary that `make_token_mask` reads, with no limits."""
        return build_word_constraints(self.vocabulary)

    def mark_usable_tokens(self, vocabularies: Vocabularies) -> np.ndarray:
        """Return which tokens a headline may use, whatever its article."""
        words = [text if ends_word else "" for text, ends_word in self.vocabulary.list_entries()]
        # A suffix such as "ing" is not a word, and a masked number needs the article's digits.
        get_spelling = vocabularies["headline"].get_spelling
        return np.array([bool(get_spelling(word)) and "#" not in word for word in words])

    def split_word(self, word: str) -> Sequence[int]:
        """Return the tokens of one word."""
        return self.vocabulary.encode([word])

    @cached_property
    def token_ids(self) -> dict[str, int]:
        """The id of each token, by its exact spelling."""
        return {token: index for index, token in enumerate(self.vocabulary.tokens)}

    def encode_headline(self, headline: str) -> list[int]:
        """Return the tokens of `headline`, with none of training's edits to its words."""
        words = TOKENIZERS[self.text.preprocessing](normalise_text(headline))
        return [index for word in mask_tokens(words, self.text) for index in self.split_word(word)]

    def decode_text(self, ids: Sequence[int]) -> str:
        """Return the text of a hypothesis as the model wrote it, with nothing restored."""
        return " ".join(self.vocabulary.decode_words(ids))

    def get_article_tokens(self, document: Document) -> list[int]:
        """Return the tokens that only this article makes usable."""
        masks_digits = self.text.preprocessing == "paper"
        return self.vocabulary.encode(get_number_masks(document)) if masks_digits else []

    def make_token_mask(
        self, constraints: Any, batch: Mapping[str, Array]
    ) -> Callable[[Array, Array], Array]:
        """Return the function from a search's tokens and length to its allowed next tokens."""
        return partial(mask_next_tokens, constraints, batch["usable"], None)

    def filter_log_probs(self, constraints: Any, log_probs: Array) -> Array:
        """Return `log_probs`, with the constraints applied that depend on their values."""
        return log_probs

    def build_restorer(self, document: Document) -> SymbolRestorer:
        """Return what puts this article's symbols back into a headline."""
        return SymbolRestorer(document.original_sentences)

    def decode_words(
        self, ids: Sequence[int], document: Document, restorer: SymbolRestorer
    ) -> list[str]:
        """Return the words and punctuation of a hypothesis."""
        tokens = restore_numbers(self.vocabulary.decode_words(ids), document)
        # A word that occurs only in headlines may be capitalized because of their style.
        return tokens if self.case == "sentence" else list(map(_lower_word, tokens))

    def restore_case(self, words: Sequence[str], document: Document) -> list[str]:
        """Return `words` with only names capitalized."""
        return restore_case(words, document, self.prose)

    def render_headline(
        self, ids: Sequence[int], words: Sequence[str], document: Document, restorer: SymbolRestorer
    ) -> str:
        """Return the headline, from `words` in their final case."""
        return restorer.restore(render_headline(words))

    def get_first_tokens(self, ids: Sequence[int], words: Collection[str]) -> list[int]:
        """Return the tokens with which the hypothesis `ids` starts the lower-case `words`."""
        return [self.split_word(word)[0] for word in words]

    def mark_word_starts(self, ids: Sequence[int]) -> list[bool]:
        """Return which tokens of a hypothesis start a word."""
        return [True] * len(ids)

    def align_tokens(self, document: Document, row: Arrays) -> np.ndarray:
        """Return the index in `document` of each token that the model reads, or -1 for none."""
        return np.arange(sum(map(len, document.sentences)))

    def align_sentences(self, document: Document, row: Arrays) -> np.ndarray:
        """Return the index in `document` of each sentence that the model reads."""
        return np.arange(len(document.sentences))


def _lower_word(word: str) -> str:
    return word.lower() if len(word.lower()) <= len(word) else word
