"""Case-folded SentencePiece subwords, for both article and headline.

`MARK` is on a word's last token, so the search knows at every step whether a word is complete.
"""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from hlgen_jax.data.text.tokens import UNKNOWN
from hlgen_jax.data.text.vocabulary import END, MARK, PAD, SPECIALS, START, UNK, Entry, Vocabulary

# A longer word is an address or a code, and is read as unknown.
LONGEST_WORD = 32
# A headline word counts this many times, so that those which cannot be copied are single tokens.
_HEADLINE_WEIGHT = 30
_TRAINING_WORDS = 200_000
# The search cannot write a mark of several tokens, and numbers need these even if they are rare.
_SINGLE_TOKEN_MARKS = "%$£€¥&:"


class SubwordVocabulary(Vocabulary):
    """A SentencePiece model. Letters that it lacks are spelt in bytes."""

    def __init__(self, model: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self.model = model
        self._processor = SentencePieceProcessor(model_proto=model)
        super().__init__(self._processor.id_to_piece(list(range(len(self._processor)))))
        self.split = lru_cache(2**18)(self._split_word)

    def _split_word(self, word: str) -> tuple[int, ...]:
        """Return the subword ids of one word."""
        ids = () if word in (UNKNOWN, MARK) else tuple(self._processor.encode(word.lower()))
        return ids if 0 < len(ids) <= LONGEST_WORD else (UNK,)

    def list_entries(self) -> list[Entry]:
        entries = super().list_entries()[: len(SPECIALS)]
        for index, token in list(enumerate(self.tokens))[len(SPECIALS) :]:
            if self._processor.is_byte(index):
                continues_a_letter = 0x80 <= int(token[1:-1], 16) < 0xC0
                entries.append(Entry("" if continues_a_letter else "?", False))
            else:
                entries.append(Entry(token.removesuffix(MARK), token.endswith(MARK)))
        return entries

    def decode_words(self, ids: Sequence[int]) -> list[str]:
        return self._processor.decode(list(ids)).split()

    @classmethod
    def learn(
        cls, article_counts: Mapping[str, int], headline_counts: Mapping[str, int], size: int
    ) -> "SubwordVocabulary":
        """Learn at most `size` tokens. The result depends only on the word counts."""
        from sentencepiece import SentencePieceTrainer

        counts: Counter[str] = Counter()
        for words, weight in ((article_counts, 1), (headline_counts, _HEADLINE_WEIGHT)):
            for word, count in words.items():
                counts[word.lower()] += weight * count
        del counts[UNKNOWN], counts[MARK]
        frequent_words = sorted(counts, key=lambda word: (-counts[word], word))[:_TRAINING_WORDS]
        # Bytes take 256 ids. Letters get at most half of the rest, or training would fail.
        letters: Counter[str] = Counter()
        for word in frequent_words:
            letters.update(dict.fromkeys(word, counts[word]))
        alphabet = {letter for letter, _ in letters.most_common((size - 256 - len(SPECIALS)) // 2)}
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=(
                f"{w}\t{counts[w]}" for w in frequent_words if alphabet.issuperset(w)
            ),
            input_format="tsv",
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            byte_fallback=True,
            user_defined_symbols=[mark + MARK for mark in _SINGLE_TOKEN_MARKS],
            treat_whitespace_as_suffix=True,
            normalization_rule_name="identity",
            split_by_unicode_script=False,
            split_by_number=False,
            max_sentencepiece_length=24,
            pad_id=PAD,
            unk_id=UNK,
            bos_id=START,
            eos_id=END,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue())
