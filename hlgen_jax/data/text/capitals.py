"""Text that is set in capitals, rewritten in ordinary case before a model reads it."""

import re
from collections.abc import Sequence
from itertools import chain

from hlgen_jax.data.text.lexicon import (
    COMPANY_SUFFIXES,
    STOP_WORDS,
    TITLES,
    is_finite_verb,
    make_word_set,
)
from hlgen_jax.data.text.tokens import is_word, tokenize
from hlgen_jax.data.text.vocabulary import SPECIALS, Vocabularies

# Among ordinary sentences, a shorter one in capitals is a label or a row of initials.
_MIN_SENTENCE_WORDS = 5
_MIN_UPPER_FRACTION = 0.9
# The most words before "Inc" that are taken for a company's name.
_COMPANY_WORDS = 3

_NAME_PREFIXES = make_word_set("""
    new north south east west united great saint white federal supreme president prime mayor
    governor senator king queen pope
""")
_BEFORE_VERB = make_word_set("to will would won't not may might could can should must")
_BEFORE_PRONOUN = make_word_set("told tell gave give let help")
_NAME_HEADS = make_word_set("states nations kingdom house reserve court minister")
_COMMON_ENDING = re.compile(r"...(?:ing|ed|ly|tions?|sions?|ments?|ness|ous|ive|ates?|izes?|able)$")
_INITIALS = re.compile(r"[^aeiouy]+|[a-z]{1,3}|[a-z]*\d.*|.*[.&].*")
_CLITIC = re.compile(r"(?<=\w)'(?:S|T|Re|Ve|Ll|D|M)$")
_NUMBER_SUFFIX = re.compile(r"(?<=\d)(?:ST|ND|RD|TH|S|M|BN|KM|KG|AM|PM)$")


def is_in_capitals(text: str) -> bool:
    """Return whether nearly all cased letters of `text` are capitals, as in "McKAY QUITS"."""
    if text.isupper():
        return True
    if not text[:2].isupper() and not text[2:12].isupper():  # Spares ordinary text the count.
        return False
    upper_count = sum(map(str.isupper, text))
    return upper_count >= _MIN_UPPER_FRACTION * (upper_count + sum(map(str.islower, text)))


def capitalize_name(word: str) -> str:
    """Return `word` as a name is written.

    >>> [capitalize_name(word) for word in ("O'NEIL", "MCKAY", "'S", "WE'LL")]
    ["O'Neil", 'McKay', "'s", "We'll"]
    """
    if word.startswith("'"):
        return word.lower()
    titled = _CLITIC.sub(lambda match: match[0].lower(), word.title())
    return f"Mc{titled[2:].title()}" if titled.startswith("Mc") and len(titled) > 4 else titled


class Truecaser:
    """Spells each word as the article's other sentences do, or else as the `vocabularies` do."""

    def __init__(self, vocabularies: Vocabularies) -> None:
        self._vocabularies = [vocabularies["source"]] if "source" in vocabularies else []
        self._vocabularies += [each for each in vocabularies.values() if each.is_pretrained]
        frequent = [each.tokens[len(SPECIALS) : 100] for each in self._vocabularies[:1]]
        # A model that was trained on text in capitals reads them best.
        self._is_enabled = any(map(str.islower, chain.from_iterable(frequent)))

    def recase_sentences(self, sentences: Sequence[str]) -> list[str]:
        """Return normalised `sentences`, with those in capitals put in ordinary case."""
        in_capitals = list(map(is_in_capitals, sentences))
        if not self._is_enabled or not any(in_capitals):
            return list(sentences)
        ordinary = [s for s, is_upper in zip(sentences, in_capitals, strict=True) if not is_upper]
        tokens = sorted({token for s in ordinary for token in tokenize(s)[1:]})
        spellings = {token.lower(): token for token in tokens}  # Lower case sorts last, and wins.
        min_word_count = _MIN_SENTENCE_WORDS if any(map(str.islower, tokens)) else 2
        return [
            self._recase_sentence(sentence, spellings)
            if is_upper and sum(map(str.isalpha, tokenize(sentence))) >= min_word_count
            else sentence
            for sentence, is_upper in zip(sentences, in_capitals, strict=True)
        ]

    def _recase_sentence(self, sentence: str, spellings: dict[str, str]) -> str:
        tokens = tokenize(sentence)
        words: list[str] = []
        for token in tokens:
            previous = words[-1] if words else ""
            words.append(self._spell_token(token, previous, spellings))
        words = _capitalize_names(words)
        first = next((index for index, word in enumerate(words) if is_word(word)), 0)
        if words[first].split("-")[0].islower():
            words[first] = words[first][0].upper() + words[first][1:]
        parts, position = [], 0
        for token, word in zip(tokens, words, strict=True):
            start = sentence.index(token, position)
            parts += [sentence[position:start], word]
            position = start + len(token)
        return "".join(parts)

    def _find_spelling(self, word: str, spellings: dict[str, str]) -> str | None:
        known = (vocabulary.get_spelling(word) for vocabulary in self._vocabularies)
        return spellings.get(word) or next(filter(None, known), None)

    def _spell_token(self, token: str, previous: str, spellings: dict[str, str]) -> str:
        lower = token.lower()
        if not token.isupper() or token == "I":
            return token
        if lower == "us":
            return lower if previous in _BEFORE_PRONOUN else token
        if lower == "who":
            return token if previous in ("", "the", "says", "said") else lower
        if lower in STOP_WORDS and lower.removesuffix(".") not in TITLES:
            return lower
        if (
            lower in COMPANY_SUFFIXES
            or (lower.endswith(".") and lower[:-1] in TITLES)
            or lower == "'s"
        ):
            return capitalize_name(token)
        if spelling := self._find_spelling(lower, spellings):
            return spelling
        if "-" in token.strip("-"):
            return "-".join(self._spell_token(part, "", spellings) for part in token.split("-"))
        if token[0].isdigit():
            return _NUMBER_SUFFIX.sub(lambda match: match[0].lower(), token)
        is_unit = previous[:1].isdigit() or previous in ("mln", "bln")
        if is_unit or _COMMON_ENDING.search(lower):
            return lower
        return token if _INITIALS.fullmatch(lower) else capitalize_name(token)


def _find_company_name(words: Sequence[str], suffix_index: int) -> list[int]:
    """Return the indices of the name before the "Inc" or "Corp" at `suffix_index`."""
    indices = []
    for index in reversed(range(max(suffix_index - _COMPANY_WORDS, 0), suffix_index)):
        word = words[index].lower()
        if word in STOP_WORDS or is_finite_verb(word) or not word.isalpha():
            break
        if index and words[index - 1] in _BEFORE_VERB and words[index].islower():
            break
        indices.append(index)
        if not words[index].islower():
            break
    return indices


def _is_name(previous: str, word: str, following: str) -> bool:
    """Return whether its neighbours show that a lower-case `word` is part of a name."""
    if word in _NAME_PREFIXES:
        return following.istitle() or following.lower() in _NAME_HEADS
    if word in _NAME_HEADS:
        return previous.lower() in _NAME_PREFIXES
    if word in ("may", "march"):
        return following[:1].isdigit() or previous in ("in", "since")
    follows_title = previous.endswith(".") and previous[:-1].lower() in TITLES
    return follows_title and word not in STOP_WORDS


def _capitalize_names(words: Sequence[str]) -> list[str]:
    """Return `words`, with capitals for the ordinary words that are part of a name."""
    names: set[int] = set()
    contexts = zip(["", *words], words, [*words[1:], ""], strict=False)
    for index, (previous, word, following) in enumerate(contexts):
        if word.lower() in COMPANY_SUFFIXES:
            names.update(_find_company_name(words, index))
        elif _is_name(previous, word, following):
            names.add(index)
    return [
        capitalize_name(word) if index in names and word.islower() else word
        for index, word in enumerate(words)
    ]
