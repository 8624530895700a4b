"""Sentence boundary detection, including boundaries whose space was lost in scraping."""

import re
from enum import IntEnum

from hlgen_jax.data.text.lexicon import (
    CALENDAR_WORDS,
    FUNCTION_WORDS,
    MONTHS,
    SUFFIXES,
    TITLES,
    is_finite_verb,
    make_word_set,
)

# Sentence-final punctuation followed by a capital letter, with no space between them.
_UNSPACED_STOP = re.compile(r"""[.!?](?<=[\w%)].)(?P<quote>["']?)(?=(?P<word>[A-ZÀ-Þ]\w*))""")
# Matches within a URL, an email address, a path or source code.
_ADDRESS = re.compile(r"://|www\.|[@\\_=<>]|(?<!\d)/|\w\(|\.[a-z]")
_DOMAINS_AND_EXTENSIONS = make_word_set(
    "com org net gov edu io ai tv fm js pdf doc txt exe jpg png"
)
_LAST_WORD = re.compile(r"\w*$")
_LOWER_CASE_WORD = re.compile(r" ([a-z]+)")
_INITIALS = re.compile(r"(?:[^\W\d_]\.)+[^\W\d_]")
_CONTEXT_CHARACTERS = 80


class _Confidence(IntEnum):
    """How likely a match of `_UNSPACED_STOP` is to be a sentence boundary."""

    NONE = 0
    POSSIBLE = 1
    CERTAIN = 2


def is_sentence_end(word: str, following: str) -> bool:
    """Return whether a period between `word` and `following` ends a sentence."""
    lowered = word.lower()
    if lowered in TITLES or (lowered in MONTHS | {"no", "nos"} and following[0].isdigit()):
        return False
    if lowered in SUFFIXES or _INITIALS.fullmatch(word) or (len(word) == 1 and word.isupper()):
        # "the U.S. The talks" ends one; "the U.S. Senate" and "J. A. Smith" do not.
        is_opener = following[1:].islower() and following.lower() in FUNCTION_WORDS - {"and", "or"}
        return is_opener and following[0].isupper()
    return True


def _classify_boundary(match: re.Match[str]) -> _Confidence:
    text, word = match.string, match["word"]
    before = text[max(0, match.start() - _CONTEXT_CHARACTERS) : match.start()].split(" ")[-1]
    after = text[match.end() : match.end() + _CONTEXT_CHARACTERS]
    previous_word = _LAST_WORD.findall(before)[0]
    is_initial = len(previous_word) == 1 and previous_word.isalpha()
    if _ADDRESS.search(before + after.split(" ")[0]) or word.lower() in _DOMAINS_AND_EXTENSIONS:
        return _Confidence.NONE
    if len(word) == 1:  # "A" and "I" start sentences, but also end initials.
        is_word = word in "AI" and after[1:2] in (" ", "'")
        return _Confidence.CERTAIN if is_word and not is_initial else _Confidence.NONE
    if word.lower() in FUNCTION_WORDS and word.istitle():
        return _Confidence.CERTAIN
    if is_initial:
        return _Confidence.NONE
    if match["quote"] or previous_word.lower() in CALENDAR_WORDS or not previous_word[:1].isupper():
        return _Confidence.CERTAIN
    # Only a following verb distinguishes "Corvale.Engineers" from "System.Text".
    predicate = _LOWER_CASE_WORD.search(after)
    starts_clause = predicate and is_finite_verb(predicate[1]) and word.istitle()
    return _Confidence.CERTAIN if starts_clause else _Confidence.POSSIBLE


def insert_missing_spaces(paragraph: str) -> str:
    """Return a normalised `paragraph` with a space after each sentence that lacks one.

    >>> insert_missing_spaces('It shut."We are sorry," Hill.TV said.Ferries run.')
    'It shut. "We are sorry," Hill.TV said. Ferries run.'
    """
    candidates = [
        (match, _classify_boundary(match)) for match in _UNSPACED_STOP.finditer(paragraph)
    ]
    if not any(confidence == _Confidence.CERTAIN for _, confidence in candidates):
        return paragraph
    parts, position, quote_count = [], 0, 0
    for match in (match for match, confidence in candidates if confidence):
        quote_count += paragraph.count('"', position, match.start())
        opens_quotation = match["quote"] == '"' and quote_count % 2 == 0
        boundary = match.start("quote") if opens_quotation else match.end()
        quote_count += paragraph.count('"', match.start(), boundary)
        parts.append(paragraph[position:boundary])
        position = boundary
    return " ".join([*parts, paragraph[position:]])
