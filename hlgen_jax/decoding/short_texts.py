"""Texts too short to summarize. A model would invent news, so the text is the headline."""

import unicodedata
from collections.abc import Sequence
from itertools import chain

from hlgen_jax.config import DecodeConfig
from hlgen_jax.core.documents import Candidate, Document
from hlgen_jax.data.text.casing import apply_case_style
from hlgen_jax.data.text.facts import stem_word
from hlgen_jax.data.text.lexicon import STOP_WORDS
from hlgen_jax.data.text.sentences import list_written_sentences
from hlgen_jax.data.text.tokens import list_bare_words
from hlgen_jax.extractive.backend import shorten_sentence

MAX_HEADLINE_WORDS = 10
_MAX_HEADLINE_CHARACTERS = 160
# A longer text with fewer distinct words than this is numbers, addresses or a repeated word.
_MIN_DISTINCT_WORDS = 3
# In a script that is written with no spaces, about this many characters make a word.
_CHARACTERS_PER_WORD = 2
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_NEGATIONS = frozenset({"no", "not", "never", "cannot", "without", "t"})


def _count_words(text: str) -> int:
    names = (unicodedata.name(character, "") for character in text if not character.isascii())
    unspaced_count = sum(name.startswith(_UNSPACED_SCRIPTS) for name in names)
    spaced_count = sum(any(map(str.isalnum, word)) or "#" in word for word in text.split())
    return spaced_count + unspaced_count // _CHARACTERS_PER_WORD


def is_headline_length(document: Document) -> bool:
    """Return whether all of `document` is no longer than a headline."""
    if (
        document.is_truncated
        or sum(map(len, list_written_sentences(document))) > _MAX_HEADLINE_CHARACTERS
    ):
        return False
    return _count_words(" ".join(list_written_sentences(document))) <= MAX_HEADLINE_WORDS


def has_too_few_words(document: Document) -> bool:
    """Return whether `document` is too long for a headline, yet has no content to summarize."""
    distinct: set[str] = set()
    for token in chain.from_iterable(document.sentences):
        if token[0].isalpha():
            distinct.add(token.lower())
        if len(distinct) >= _MIN_DISTINCT_WORDS or (distinct and not token.isascii()):
            return False
    return not is_headline_length(document)


def _style_text(document: Document, config: DecodeConfig) -> str:
    words = " ".join(list_written_sentences(document)).split()
    return " ".join(words if config.case == "auto" else apply_case_style(words, config.case))


def quote_text(document: Document, config: DecodeConfig) -> list[Candidate] | None:
    """Return a headline-length text as its only candidate, or None if it exceeds the limits."""
    text = _style_text(document, config)
    headline = shorten_sentence(text, DecodeConfig())
    if not config.has_enough_words(len(headline.split())):
        return []
    return None if config.exceeds_limits(headline) else [Candidate(headline, 0.0)]


def _list_content_stems(text: str) -> list[str]:
    return [
        stem_word(word) for word in list_bare_words(text) if word not in STOP_WORDS - _NEGATIONS
    ]


def select_abridgements(
    candidates: Sequence[Candidate], document: Document, config: DecodeConfig
) -> list[Candidate]:
    """Return the `candidates` that only omit words, or else the text truncated to the limits."""
    text = _style_text(document, config)
    text_stems = _list_content_stems(text)

    def is_abridgement(candidate: Candidate) -> bool:
        stems, remaining = _list_content_stems(candidate.headline), iter(text_stems)
        keeps_negations = _NEGATIONS.intersection(text_stems) <= set(stems)
        keeps_subject = len(stems) > 1 and stems[:1] == text_stems[:1]
        return keeps_subject and keeps_negations and all(stem in remaining for stem in stems)

    if abridgements := list(filter(is_abridgement, candidates)):
        return abridgements
    headline = shorten_sentence(text, config)
    return [Candidate(headline, 0.0, ("the text was cut to fit the limits",))] if headline else []
