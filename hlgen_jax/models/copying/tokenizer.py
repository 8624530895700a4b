"""`slgen_copy`'s subwords in the search and in explanations."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Array

from hlgen_jax.core.documents import Document
from hlgen_jax.data.records.buckets import Arrays
from hlgen_jax.data.text.tokens import UNKNOWN
from hlgen_jax.data.text.vocabulary import MARK
from hlgen_jax.models.base.constraints import mask_next_tokens
from hlgen_jax.models.base.tokenizer import TokenizerAdapter
from hlgen_jax.models.copying.constraints import find_long_words, find_next_subwords
from hlgen_jax.models.copying.features import mark_first_subwords
from hlgen_jax.models.copying.vocabulary import SubwordVocabulary


class SubwordTokenizerAdapter(TokenizerAdapter):
    """A headline has known words, and words that it copies from the article."""

    vocabulary: SubwordVocabulary

    vocabulary_name: ClassVar = "pieces"
    mask_inputs: ClassVar = ("usable", "pieces", "copyable")

    def split_word(self, word: str) -> Sequence[int]:
        return self.vocabulary.split(word)

    def decode_text(self, ids: Sequence[int]) -> str:
        return super().decode_text(ids).replace("⁇", UNKNOWN)  # SentencePiece's spelling of it.

    def get_article_tokens(self, document: Document) -> list[int]:
        words = {word for word in chain.from_iterable(document.sentences) if "#" not in word}
        return [ids[0] for ids in map(self.split_word, words) if len(ids) == 1]

    def make_token_mask(
        self, constraints: Any, batch: Mapping[str, Array]
    ) -> Callable[[Array, Array], Array]:
        ids = batch["pieces"]
        ends_word, char_counts = constraints.ends_word[ids], constraints.subword_char_counts[ids]
        long_words = find_long_words(ids, batch["copyable"], ends_word, char_counts)
        continue_word = partial(find_next_subwords, long_words)
        return partial(mask_next_tokens, constraints, batch["usable"], continue_word)

    def mark_word_starts(self, ids: Sequence[int]) -> list[bool]:
        return [True, *(self.vocabulary.tokens[index].endswith(MARK) for index in ids[:-1])]

    def align_tokens(self, document: Document, row: Arrays) -> np.ndarray:
        return mark_first_subwords(row["piece_traits"]).cumsum() - 1

    def align_sentences(self, document: Document, row: Arrays) -> np.ndarray:
        """The graph covers only the lead, and may split a long sentence."""
        lengths = row["piece_lengths"]
        first_tokens = self.align_tokens(document, row)[lengths.cumsum() - lengths]
        sentence_ends = np.cumsum(list(map(len, document.sentences)))
        return np.searchsorted(sentence_ends, first_tokens, "right")
