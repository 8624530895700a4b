"""Symbols and letters that a model cannot write, restored to a headline from its article."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from difflib import get_close_matches

from hlgen_jax.data.text.facts import list_numbers
from hlgen_jax.data.text.lexicon import STOP_WORDS, make_word_set

# A word or a number with the symbols that are attached to it.
_TERM = re.compile(
    r"""(?:(?<!\S)-(?=\d))?
    (?:[^\s"'()\[\]{}<>«»„—–…·•;:!?,./-]|(?<=\d)[.,:/-](?=\d)|(?<=[±≥≤≈¥₹₩])[ ](?=\d))+""",
    re.VERBOSE,
)
# A hashtag, a handle or an approximate number.
_ASCII_SYMBOL = re.compile(r"(?<!\S)(?:[#@][A-Z]|~\d)")
_NOT_IN_KEY = re.compile(r"[^a-z0-9.%/]")
_CURRENCY_NAMES = make_word_set("yen yuan pounds euros rupees won roubles rubles naira lira pesos")
# The longest run of words in another script that is taken for one name.
_MAX_NAME_WORDS = 4
# How similar a model's spelling of a transliterated name must be to the one that it read.
_MIN_SIMILARITY = 0.75


def is_other_script(text: str) -> bool:
    """Return whether `text` has letters, and none of them is Latin."""
    letters = [letter for letter in text if letter.isalpha()]
    return bool(letters) and not any("LATIN" in unicodedata.name(c, "") for c in letters)


def _needs_restoring(term: str) -> bool:
    if term.isascii():
        return bool(_ASCII_SYMBOL.match(term))
    # An emoji or a trademark sign is no part of the news.
    categories = (unicodedata.category(c) for c in term if not c.isascii())
    return "°" in term or any(name[0] in "LN" or name in ("Sc", "Sm") for name in categories)


def _make_key(term: str) -> str:
    """Return what is left of `term` in ASCII, without its case and its symbols."""
    from anyascii import anyascii

    letters = (anyascii(c) if c.isalpha() else c for c in term)
    return _NOT_IN_KEY.sub("", "".join(letters).lower())


class SymbolRestorer:
    """Maps what a model writes for one article's terms back to those terms.

    `transliterate` gives a text as the model reads it. A term that the article has is never
    changed, nor is one that could stand for two of the article's.

    >>> SymbolRestorer(["Łódź set a band of ±3%."]).restore("Lodz sets 3% band")
    'Łódź sets ±3% band'
    """

    def __init__(self, sentences: Sequence[str], transliterate: Callable[[str], str] = str) -> None:
        self._transliterate = transliterate
        self._originals: dict[str, set[str]] = defaultdict(set)
        self._names: dict[str, list[str]] = {}
        self._terms: set[str] = set()
        text = "\n".join(dict.fromkeys(sentences))
        if text.isascii() and not _ASCII_SYMBOL.search(text):
            return
        terms = _TERM.findall(text)
        special = set(filter(_needs_restoring, set(terms)))
        if not special:
            return
        self._terms = {term.lower() for term in terms}
        plain = self._terms - {term.lower() for term in special}
        numbers = {number for term in plain for number in list_numbers(term)}
        for term in special:
            self._originals[_make_key(transliterate(term))].add(term)
            # A model may drop the symbol, unless the bare number is another of the article's.
            if any(map(str.isdigit, term)) and numbers.isdisjoint(list_numbers(term)):
                self._originals[_make_key(term)].add(term)
            elif _make_key(term).isdigit():
                self._originals.get(_make_key(term), set()).discard(term)
        self._originals.pop("", None)
        self._collect_names(text)

    def _collect_names(self, text: str) -> None:
        """Record the run of words in another script that each such word first occurs in."""
        runs: list[list[str]] = []
        previous_end = 0
        for match in _TERM.finditer(text):
            if match[0].isascii() or not is_other_script(match[0]):
                continue
            if not runs or text[previous_end : match.start()] != " ":
                runs.append([])
            runs[-1].append(match[0])
            previous_end = match.end()
        for run in runs:
            for word in run:
                self._names.setdefault(word, run if len(run) <= _MAX_NAME_WORDS else [word])

    def restore(self, headline: str) -> str:
        """Return `headline` with the article's symbols and spellings. It may become longer."""
        if not self._originals:
            return headline
        restored = _TERM.sub(self._restore_term, headline)
        for sign in {c for c in restored if not c.isascii() and unicodedata.category(c) == "Sc"}:
            # "Rs. 500" has become "Rs. ₹500".
            letters = re.escape(self._transliterate(sign))
            restored = re.sub(rf"(?<!\S)(?:{letters}|\$)\.? ?(?={sign})", "", restored)
        # A transliteration does not show which word is the surname, so a name is restored in full.
        names = (self._names[term] for term in _TERM.findall(restored) if term in self._names)
        for name in dict.fromkeys(map(tuple, names)):
            word = "|".join(map(re.escape, name))
            full_name = " ".join(name).replace("\\", r"\\")
            restored = re.sub(rf"(?<!\w)(?:{word})(?: (?:{word}))*(?!\w)", full_name, restored)
        return restored

    def _restore_term(self, match: re.Match[str]) -> str:
        term, key = match[0], _make_key(match[0])
        originals = self._originals.get(key) or self._find_misspelt_name(term, key)
        if len({original.lower() for original in originals}) != 1:
            return term
        original = max(originals)
        is_ordinary = term.lower() in self._terms or term.lower() in STOP_WORDS
        if is_ordinary and not (term.istitle() and original.istitle()):
            return term  # "are" is not Åre.
        following = match.string[match.end() :].lower().split()[:2]
        if term[0].isdigit() and not _CURRENCY_NAMES.isdisjoint(following):
            return term  # "500 billion yen" needs no sign.
        is_all_capitals = original.isupper() and original.isalpha() and not term.isupper()
        return original.title() if is_all_capitals else original

    def _find_misspelt_name(self, term: str, key: str) -> set[str]:
        if not self._names or not term.istitle() or term.lower() in self._terms:
            return set()
        keys = [k for k, terms in self._originals.items() if not terms.isdisjoint(self._names)]
        matches = get_close_matches(key, keys, n=1, cutoff=_MIN_SIMILARITY)
        return self._originals[matches[0]] if matches else set()
