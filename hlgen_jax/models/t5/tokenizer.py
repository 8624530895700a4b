"""T5's subwords in the search and in explanations."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Array

from hlgen_jax.core.documents import Document
from hlgen_jax.data.records.buckets import Arrays
from hlgen_jax.data.text.casing import apply_model_capitals
from hlgen_jax.data.text.surface import respace_text
from hlgen_jax.data.text.symbols import SymbolRestorer
from hlgen_jax.data.text.tokens import normalise_text, tokenize
from hlgen_jax.data.text.vocabulary import MARK, Vocabularies
from hlgen_jax.models.base.tokenizer import TokenizerAdapter
from hlgen_jax.models.t5.constraints import (
    build_text_constraints,
    forbid_mid_word_end,
    mask_next_subwords,
)
from hlgen_jax.models.t5.names import repair_names
from hlgen_jax.models.t5.vocabulary import T5Vocabulary


class T5TokenizerAdapter(TokenizerAdapter):
    """T5 can spell any word, and writes the spaces and capitals itself."""

    vocabulary: T5Vocabulary

    vocabulary_name: ClassVar = "t5"

    def build_constraints(self) -> Any:
        return build_text_constraints(self.vocabulary)

    def mark_usable_tokens(self, vocabularies: Vocabularies) -> np.ndarray:
        return np.ones(len(self.vocabulary), bool)

    def encode_headline(self, headline: str) -> list[int]:
        return self.vocabulary.split(normalise_text(headline))

    def decode_text(self, ids: Sequence[int]) -> str:
        return self.vocabulary.decode_text(ids)

    def make_token_mask(
        self, constraints: Any, batch: Mapping[str, Array]
    ) -> Callable[[Array, Array], Array]:
        return partial(mask_next_subwords, constraints)

    def filter_log_probs(self, constraints: Any, log_probs: Array) -> Array:
        return forbid_mid_word_end(constraints, log_probs)

    def build_restorer(self, document: Document) -> SymbolRestorer:
        return SymbolRestorer(document.original_sentences, self.vocabulary.transliterate)

    def decode_words(
        self, ids: Sequence[int], document: Document, restorer: SymbolRestorer
    ) -> list[str]:
        return tokenize(self._restore_text(ids, document, restorer))

    def _restore_text(
        self, ids: Sequence[int], document: Document, restorer: SymbolRestorer
    ) -> str:
        text = restorer.restore(self.vocabulary.decode_text(ids))
        return repair_names(text, document, self.vocabulary.get_spelling)

    def restore_case(self, words: Sequence[str], document: Document) -> list[str]:
        return apply_model_capitals(words, super().restore_case(words, document), document)

    def render_headline(
        self, ids: Sequence[int], words: Sequence[str], document: Document, restorer: SymbolRestorer
    ) -> str:
        text = respace_text(self._restore_text(ids, document, restorer), words)
        return text[:-1] if words[-1] == "." else text

    def get_first_tokens(self, ids: Sequence[int], words: Collection[str]) -> list[int]:
        prefixes = [(index, self.vocabulary.tokens[index].strip(MARK).lower()) for index in ids]
        return [
            index
            for index, prefix in prefixes
            if len(prefix) > 1 and any(word.startswith(prefix) for word in words)
        ]

    def mark_word_starts(self, ids: Sequence[int]) -> list[bool]:
        return [self.vocabulary.tokens[index].startswith(MARK) for index in ids]

    def align_tokens(self, document: Document, row: Arrays) -> np.ndarray:
        """Subwords are aligned by counting characters. Those of the prompt get -1."""
        vocabulary = self.vocabulary
        prefix, _, suffix = map(vocabulary.split, self.text.prompt.partition("{}"))
        before, after = len(prefix), len(suffix) + 1  # The lead also has an end token.
        texts = [vocabulary.tokens[index].strip(MARK) for index in row["lead"][before:-after]]
        lengths = np.array([1 if text == "<unk>" else len(text) for text in texts], int)
        tokens = chain.from_iterable(document.sentences)
        token_ends = np.cumsum([len(vocabulary.transliterate(token)) for token in tokens])
        indices = np.searchsorted(token_ends, lengths.cumsum() - lengths, "right")
        return np.pad(indices, (before, after), constant_values=-1)
