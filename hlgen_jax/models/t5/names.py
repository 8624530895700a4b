"""Names that T5 has split, misspelt or doubled, repaired from the article."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from itertools import chain

from hlgen_jax.core.documents import Document
from hlgen_jax.data.text.lexicon import STOP_WORDS

_CAPITALISED_WORD = re.compile(r"\b[A-Z][A-Za-z]{3,}\b")
_MIN_SIMILARITY = 0.8


def repair_names(headline: str, document: Document, is_known: Callable[[str], object]) -> str:
    """Return `headline` with the article's spelling of each name that it nearly has.

    A word that the article has is never respelt, nor is one for which `is_known` is true.

    >>> article = Document([["Vrexcorp", "buys", "Qualdimo", "."]])
    >>> repair_names("Vrex Corp buys Qualdmo", article, {"corp", "buys"}.__contains__)
    'Vrexcorp buys Qualdimo'
    """
    tokens = set(chain.from_iterable(document.sentences))
    words = {part for token in tokens for part in token.lower().split("-")}
    names = {token.lower(): token for token in sorted(tokens) if token[0].isupper()}
    parts = _join_split_names(headline.split(" "), names, words)
    parts = _restore_subject(parts, document)

    def respell_name(match: re.Match[str]) -> str:
        word = match[0].lower()
        if word in words or is_known(word):
            return match[0]
        candidates = [name for name in names if name[0] == word[0] and not is_known(name)]
        matches = get_close_matches(word, candidates, n=2, cutoff=_MIN_SIMILARITY)
        # A name has other forms, as Tonga has Tongan and Tongans has Tongan.
        is_derived = any(word.startswith(name[:-1]) or name[:-1] == word for name in matches)
        return names[matches[0]] if len(matches) == 1 and not is_derived else match[0]

    return _CAPITALISED_WORD.sub(respell_name, " ".join(parts))


def _join_split_names(parts: list[str], names: dict[str, str], words: set[str]) -> list[str]:
    joined = list(parts)
    for index in reversed(range(len(parts) - 1)):
        first, second = joined[index].lower(), joined[index + 1].lower()
        if first + second in names and first not in words and joined[index][0].isupper():
            joined[index : index + 2] = [names[first + second]]
    return joined


def _restore_subject(parts: list[str], document: Document) -> list[str]:
    """Return "Ada sues Bo" for "Bo sues Bo", if a sentence of the article starts with that."""
    if len(parts) < 3 or parts[0] != parts[2] or not parts[0][0].isupper():
        return parts
    for sentence in (sentence for sentence in document.sentences if len(sentence) > 2):
        subject, verb, name = sentence[:3]
        is_same_clause = name == parts[2] and verb[:3] == parts[1][:3].lower()
        if is_same_clause and subject.lower() not in STOP_WORDS:
            return [subject, *parts[1:]]
    return parts
