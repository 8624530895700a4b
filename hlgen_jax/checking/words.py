"""Lemmas, match keys and part-of-speech tags of words, from word lists and corpus counts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, repeat

from anyascii import anyascii

from hlgen_jax.checking import lexicon
from hlgen_jax.checking.counts import CountTable
from hlgen_jax.data.text.facts import get_name_keys, is_negation, list_numbers, stem_word
from hlgen_jax.data.text.tokens import normalise_text, tokenize

VERB_TAGS = frozenset({"VERB", "VERB_S", "VERB_ED", "VERB_ING", "EITHER", "EITHER_S"})
NOMINAL_TAGS = frozenset({"NAME", "NOUN", "NOUN_S", "EITHER", "EITHER_S"})
CONTENT_TAGS = VERB_TAGS | NOMINAL_TAGS | {"NUM", "ADJ", "ADV"}
PREPOSITION_TAGS = frozenset({"TO", "OF", "IN", "BY", "FOR", "AS", "PREP", "SUB"})

# A hyphen or a slash separates words, except in a result such as 3-1.
_WORD_SEPARATOR = re.compile(r"(?<=[^\W\d])[-/](?=\w)|(?<=\d)[-/](?=[^\W\d])")
# Words with a common prefix of this length are treated as derivations of one another.
_PREFIX_LENGTH = 5
# Bounds the time of a check, which is quadratic in the length of the headline.
_MAX_HEADLINE_TOKENS = 256


@lru_cache(2**16)
def get_lemma(text: str) -> str:
    """Return an approximate lemma of the lower-case word `text`.

    >>> {get_lemma(text) for text in ("dies", "died", "dying")}
    {'die'}
    """
    if text.isalpha() and not text.isascii():
        text = anyascii(text).lower() or text
    text = lexicon.SPELLING_VARIANTS.get(text, text)
    if numbers := list_numbers(text):
        return "-".join(numbers)
    if match := re.fullmatch(r"(.+ss)(?:es|ed|ing)?", text):  # "Loss" is not a form of "lose".
        return match[1]
    stem = stem_word(lexicon.PAST_FORMS.get(text, text).replace(".", ""))
    return re.sub(r"(?<=\w\w)y$", "i", stem)


def is_past_form(text: str) -> bool:
    """Return whether the lower-case word `text` looks like a past tense or a past participle."""
    return text in lexicon.PAST_FORMS or (len(text) > 4 and text.endswith("ed"))


def _index_related_lemmas(
    group_pairs: Iterable[tuple[list[str], list[str]]],
) -> dict[str, frozenset[str]]:
    """Map each lemma of either group of a pair to the lemmas of the other group."""
    related = defaultdict[str, frozenset[str]](frozenset)
    for first, second in group_pairs:
        for sources, targets in ((first, second), (second, first)):
            for source in sources:
                related[get_lemma(source)] |= frozenset(map(get_lemma, targets))
    return dict(related)


SYNONYMS = _index_related_lemmas((group, group) for group in lexicon.SYNONYM_GROUPS)
ANTONYMS = _index_related_lemmas(lexicon.ANTONYM_GROUPS)
REPORTING_LEMMAS = frozenset(map(get_lemma, lexicon.REPORTING_VERBS))
_QUALIFIERS = {get_lemma(word): kind for word, kind in lexicon.QUALIFIERS.items()}


@dataclass(frozen=True, slots=True, eq=False)
class Word:
    """A word or a punctuation mark, out of context."""

    spelling: str
    # `spelling` in lower case.
    text: str
    lemma: str
    # EITHER is a noun or a verb, and the suffixes _S, _ED and _ING are inflections.
    tag: str
    is_content: bool = False
    # Derivations and demonyms have a key in common.
    keys: frozenset[str] = frozenset()
    # The kind of qualification that the word expresses, from `lexicon.QUALIFIERS`, or "".
    qualifier: str = ""
    # How often the corpus has the lemma as a verb rather than as a noun, from 0 to 1.
    verb_rate: float = 0.0


BOUNDARY = Word("", "", "", "END")


class WordAnalyser:
    """Converts tokens to `Word`s with the corpus statistics in `counts`."""

    def __init__(self, counts: CountTable) -> None:
        self.counts = counts
        self._split_token = lru_cache(2**16)(self._analyse_token)

    def analyse_sentence(self, tokens: Sequence[str]) -> list[Word]:
        """Return the words of an article's sentence, whose capitals are evidence of names."""
        # Capitals carry no information at the start of a sentence, or in one that has only them.
        is_uncased = "".join(tokens).isupper()
        is_ambiguous = chain([True], repeat(is_uncased))
        return list(chain.from_iterable(map(self._split_token, tokens, is_ambiguous)))

    def analyse_headline(self, tokens: Sequence[str]) -> list[Word]:
        """Return the words of a headline's `tokens`, with the same analysis in any case."""
        return self.analyse_sentence([token.lower() for token in tokens])

    def _analyse_token(self, token: str, is_case_ambiguous: bool) -> tuple[Word, ...]:
        parts = _WORD_SEPARATOR.split(token)
        return tuple(self._analyse_word(part, is_case_ambiguous) for part in parts)

    def _analyse_word(self, spelling: str, is_case_ambiguous: bool) -> Word:
        text = spelling.lower()
        lemma = get_lemma(text)
        verb_count = self.counts[f"verb {lemma}"]
        verb_rate = verb_count / (verb_count + 2 * self.counts[f"noun {lemma}"] + 1)
        tag = self._choose_tag(spelling, verb_rate)
        if tag in CONTENT_TAGS - {"NUM"} and spelling[0].isupper() and not is_case_ambiguous:
            tag = "NAME"
        keys = {lemma}
        if tag == "NUM":
            keys.update(list_numbers(text))
        elif tag in CONTENT_TAGS:
            keys.update(get_name_keys(text))
            if len(lemma) >= _PREFIX_LENGTH and tag != "NAME":
                keys.add(lemma[:_PREFIX_LENGTH])
        qualifier = "" if tag == "NAME" or spelling == "May" else _QUALIFIERS.get(lemma, "")
        is_content = tag in CONTENT_TAGS
        return Word(spelling, text, lemma, tag, is_content, frozenset(keys), qualifier, verb_rate)

    def _choose_tag(self, spelling: str, verb_rate: float) -> str:
        text = spelling.lower()
        if is_negation(text):
            return "NEG"
        if text in lexicon.CLOSED_TAGS:
            return lexicon.CLOSED_TAGS[text]
        if list_numbers(text):
            return "NUM"
        if text in lexicon.SPELLING_VARIANTS and verb_rate < 0.1:
            return "NOUN"
        if not text[0].isalnum():
            return "SYMBOL"
        word_count = self.counts[f"word {text}"]
        capital_rate = (self.counts[f"capital {text}"] + 0.5) / (word_count + 1)
        if capital_rate > (0.6 if spelling.islower() else 0.3):
            return "NAME"
        if is_past_form(text):
            return "VERB_ED"
        if text.endswith("ing") and (verb_rate > 0.1 or not word_count):
            return "VERB_ING"
        suffix = "_S" if text.endswith("s") and not text.endswith(("ss", "us", "is")) else ""
        if verb_rate > 0.15:
            return ("VERB" if verb_rate > 0.65 else "EITHER") + suffix
        if not word_count and text.endswith(("izes", "ises", "ates", "fies")):
            return "VERB_S"
        if text.endswith("ly"):
            return "ADV"
        phrase_end_rate = (self.counts[f"phrase_end {text}"] + 1) / (word_count + 2)
        return "ADJ" if phrase_end_rate < 0.22 and not suffix else "NOUN" + suffix


def tokenize_headline(headline: str) -> list[str]:
    """Return the tokens of `headline`, up to `_MAX_HEADLINE_TOKENS` of them."""
    return tokenize(normalise_text(headline))[:_MAX_HEADLINE_TOKENS]
