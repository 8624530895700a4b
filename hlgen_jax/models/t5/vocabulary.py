"""T5's SentencePiece vocabulary, with this package's special ids. `MARK` starts a word."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from hlgen_jax.core.errors import UserError
from hlgen_jax.data.text.facts import stem_word
from hlgen_jax.data.text.symbols import is_other_script
from hlgen_jax.data.text.tokens import UNKNOWN, tokenize
from hlgen_jax.data.text.vocabulary import MARK, SPECIALS, UNK, Vocabulary
from hlgen_jax.models.t5.files import VOCABULARY_FILE, fetch_model_file

_PAD, _END, _UNKNOWN = _ORIGINAL_SPECIALS = range(3)
_FOREIGN = re.compile(r"[^\x00-\x7f]")
_FOREIGN_WORD = re.compile(r"(?<![A-Za-z])[^\x00-\x7f]+(?![A-Za-z])")
# SentencePiece would turn "5¼" into "51/4".
_MIXED_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
# As in `Vocabulary.build`, lower case counts about four times: this is in log-probability.
_LOWER_CASE_BONUS = 1.4


class T5Vocabulary(Vocabulary):
    """A letter that T5 lacks is read in ASCII. `symbols.SymbolRestorer` writes it back."""

    is_pretrained = True

    def __init__(self, model: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self.model = model
        self._processor = processor = SentencePieceProcessor(model_proto=model)
        if (processor.pad_id(), processor.eos_id(), processor.unk_id()) != tuple(
            _ORIGINAL_SPECIALS
        ):
            raise RuntimeError("The pad, end and unknown ids must be 0, 1 and 2.")
        regular_ids = list(range(len(_ORIGINAL_SPECIALS), len(processor)))
        super().__init__([*SPECIALS, *processor.id_to_piece(regular_ids)])
        # The checkpoint's id for each token. Its decoder starts from padding.
        self.original_ids = [_PAD, _UNKNOWN, _PAD, _END, *regular_ids]
        self._get_readable_letter = lru_cache(2**12)(self._read_letter)
        self._get_longest_token = lru_cache(2**18)(self._find_longest_token)

    def list_frequent_words(self, token_count: int) -> list[str]:
        return [token[1:] for token in self.tokens[:token_count] if token.startswith(MARK)]

    def _read_letter(self, letter: str) -> str:
        if _UNKNOWN not in self._processor.encode(letter):
            return letter
        from anyascii import anyascii

        # An emoji must not become a :word:.
        ascii_text = anyascii(letter)
        is_textual = (
            len(ascii_text) == 1 or letter.isalnum() or unicodedata.category(letter) == "Sc"
        )
        return (
            ascii_text.replace("=", "")
            if is_textual and _UNKNOWN not in self._processor.encode(ascii_text)
            else ""
        )

    def transliterate(self, text: str) -> str:
        """Return `text` in the letters that T5 has."""
        text = text.replace(UNKNOWN, "")
        if text.isascii():
            return text
        text = _FOREIGN_WORD.sub(self._read_foreign_word, _MIXED_FRACTION.sub("-", text))
        return _FOREIGN.sub(lambda match: self._get_readable_letter(match[0]), text)

    def _read_foreign_word(self, match: re.Match[str]) -> str:
        """Transliterate a word of another script, with the capital that marks a name."""
        word = match[0]
        if not is_other_script(word) or all(
            self._get_readable_letter(letter) == letter for letter in word
        ):
            return word
        from anyascii import anyascii

        letters = (anyascii(c) if unicodedata.category(c)[0] in "LM" else c for c in word)
        latin = re.sub("[`']", "", "".join(letters))
        return latin if word.islower() else latin[:1].upper() + latin[1:]

    def split(self, text: str) -> list[int]:
        """Return the subword ids of `text`."""
        ids = self._processor.encode(self.transliterate(text))
        return [UNK if index == _UNKNOWN else index + 1 for index in ids]

    def _find_longest_token(self, word: str) -> int:
        return max(self.split(word), key=lambda i: len(self.tokens[i].strip(MARK)), default=UNK)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        """Return one id for each word: that of its longest subword."""
        return list(map(self._get_longest_token, tokens))

    def decode_text(self, ids: Sequence[int]) -> str:
        """Return the text that `ids` spell."""
        return " ".join("".join(self.tokens[index] for index in ids).replace(MARK, " ").split())

    def decode_words(self, ids: Sequence[int]) -> list[str]:
        return tokenize(self.decode_text(ids))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        scores = self._processor.get_score(self.original_ids)
        scored_words = (
            (score + _LOWER_CASE_BONUS * token.islower(), token[1:])
            for token, score in zip(self.tokens, scores, strict=True)
            if token[0] == MARK and token[1:].isalpha()
        )
        return {word.lower(): word for _, word in sorted(scored_words)}

    def get_spelling(self, word: str) -> str | None:
        """Return the most frequent casing of `word`, by the score of its token or its stem's."""
        lower, spellings = word.lower(), self._spellings
        if lower.endswith("n't") or (
            "-" in lower and all(self.get_spelling(p) == p for p in lower.split("-"))
        ):
            return lower
        if lower in spellings:
            return spellings[lower]
        has_known_stem = any(
            form in spellings for form in (stem_word(lower), stem_word(lower) + "e", lower[:-1])
        )
        return lower if has_known_stem and lower.endswith(("s", "ed", "ing")) else None


def load_t5_vocabulary(name: str) -> T5Vocabulary:
    """Return the vocabulary of the pretrained model `name`."""
    path = fetch_model_file(name, VOCABULARY_FILE)
    try:
        return T5Vocabulary(path.read_bytes())
    except RuntimeError as error:
        raise UserError(f"{path} is not a T5's vocabulary: copy it again.") from error
