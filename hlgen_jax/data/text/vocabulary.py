"""Word vocabularies. Look-up ignores case, and each entry keeps its usual spelling."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from hlgen_jax.data.text.tokens import UNKNOWN

SPECIALS = ("<pad>", UNKNOWN, "<s>", "</s>")
PAD, UNK, START, END = range(len(SPECIALS))
# SentencePiece's word boundary.
MARK = "▁"


class Entry(NamedTuple):
    """A token's text, and whether it ends a word or a punctuation mark."""

    text: str
    ends_word: bool


class Vocabulary:
    """The special tokens, then words by falling frequency."""

    # The serialized SentencePiece model of a subword vocabulary.
    model = b""
    # Whether it comes with a pretrained model, and not from the training data.
    is_pretrained = False

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = list(tokens)
        self._ids = {token.lower(): index for index, token in enumerate(self.tokens)}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        """Return the id of each token, or `UNK`."""
        return [self._ids.get(token.lower(), UNK) for token in tokens]

    def get_spelling(self, word: str) -> str | None:
        """Return the usual casing of `word`, if it is known."""
        index = self._ids.get(word.lower())
        return None if index is None else self.tokens[index]

    def list_frequent_words(self, token_count: int) -> list[str]:
        """Return the words among the first `token_count` tokens, the most frequent first."""
        return self.tokens[len(SPECIALS) : token_count]

    def list_entries(self) -> list[Entry]:
        """Return the `Entry` of each token."""
        return [Entry(token, True) for token in self.tokens]

    def decode_words(self, ids: Sequence[int]) -> list[str]:
        """Return the words and punctuation that `ids` spell."""
        return [self.tokens[index] for index in ids]

    @classmethod
    def build(
        cls,
        counts: Mapping[str, int],
        size: int,
        article_counts: Mapping[str, int],
        min_count: int = 1,
    ) -> "Vocabulary":
        """Keep the `size` most frequent words of at least `min_count`, cased as in the articles."""
        folded: Counter[str] = Counter()
        for token, count in counts.items():
            folded[token.lower()] += count
        for special in SPECIALS:
            del folded[special]
        frequent = (word for word, count in folded.items() if count >= min_count)
        words = sorted(frequent, key=lambda word: (-folded[word], word))[:size]
        spelling = dict.fromkeys(words, "")
        for source in (counts, article_counts):
            forms = (token for token in source if token.lower() in spelling)
            # Capitals often come from a word's position or from a name, so lower case counts more.
            ranked = sorted(forms, key=lambda t: (source[t] * (4 if t.islower() else 1), t))
            spelling |= {token.lower(): token for token in ranked}
        return cls([*SPECIALS, *spelling.values()])


Vocabularies = dict[str, Vocabulary]
