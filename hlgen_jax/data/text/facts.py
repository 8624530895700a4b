"""The fact check: numbers and names that an article lacks, and negations that a headline drops.

It only compares words, so it cannot detect swapped roles or a number in the wrong context.
"""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain, groupby

from hlgen_jax.core.documents import Document
from hlgen_jax.data.text.lexicon import COMPANY_SUFFIXES, FUNCTION_WORDS, STOP_WORDS, make_word_set

_CARDINALS = """
    one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty
"""
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_NUMBER_WORDS = {
    word: str(value)
    for words in (_CARDINALS, _ORDINALS)
    for value, word in enumerate(words.split(), 1)
}
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_WORDS |= {word: str(10 * tens) for tens, word in enumerate(_TENS.split(), 2)}
_NUMBER_WORDS |= {
    "million": "1e6",
    "mln": "1e6",
    "billion": "1e9",
    "bln": "1e9",
    "trillion": "1e12",
}
_SCALES = {"m": "1e6", "mn": "1e6", "b": "1e9", "bn": "1e9", "tn": "1e12"}
# In an article these support a number, but in a headline they are often idiomatic.
_IDIOMS = make_word_set("one first second")
_NUMBER = re.compile(r"(\d+(?:[.,]\d+)*)([a-z]*)")
_PART_SEPARATOR = re.compile(r"[-/]")
_NAME_SUFFIXES = ("ese", "ians", "ian", "ans", "an", "ish", "is", "ns", *"aeinosy")
# Groups of equivalent names that suffix stripping does not relate. The first is canonical.
_SYNONYM_GROUPS = """
    us usa america american americans; uk britain british england; france french; spain spanish;
    netherlands dutch; switzerland swiss; denmark danish; norway norwegian; poland polish;
    greece greek; thailand thai; philippines filipino; ussr soviet soviets; ec eec;
    gop republican republicans; dem dems democrat democrats democratic; fed federal; turkey turkish;
    sweden swedish; ireland irish; belgium belgian; finland finnish; portugal portuguese;
    jan january; feb february; mar march; apr april; aug august; sep sept september; oct october;
    nov november; dec december
"""
_SYNONYMS = {
    name: group.split()[0] for group in _SYNONYM_GROUPS.split(";") for name in group.split()
}
# Verbs that a model capitalises in a headline, although they are not names.
_HEADLINE_VERBS = make_word_set("""
    dies died dead says said wins won beats defeats kills killed resigns quits announces launches
    unveils hits falls rises ends begins opens closes gets takes makes sets faces seeks calls warns
    urges denies accuses slams visits meets signs buys sells loses leaves returns arrested passes
""")
_NEGATIONS = make_word_set("not never cannot")
# A headline that matches this may have paraphrased a negation.
NEGATIVE_WORD = re.compile(
    r"(?<!-)\b(?:no|not|never|cannot|without|un(?:able|likely|changed|aware|willing)|"
    r"(?:den|reject|refus|fail|declin|block|oppos|drop|"
    r"halt|stall|delay|doubt|rule|veto|dismiss|miss|lack|end)(?:e|y|s|es|ies|ed|ied|ing)?)\b|n't\b"
)


def get_name_keys(name: str) -> frozenset[str]:
    """Return the stems and synonyms of `name`. Related names, as Japan and Japanese, overlap."""
    name = name.lower().replace(".", "")
    keys = {name, _SYNONYMS.get(name, name)}
    stems = (name.removesuffix(suffix) for suffix in _NAME_SUFFIXES)
    return frozenset(keys.union(stem for stem in stems if len(stem) >= 4))


def list_numbers(word: str) -> list[str]:
    """Return the numbers in `word` in canonical form: "1,000.50" is "1000.5", and "two" is "2"."""
    parts = _PART_SEPARATOR.split(word.lower())
    numbers = [_NUMBER_WORDS[part] for part in parts if part in _NUMBER_WORDS]
    if len(numbers) == len(parts) == 2 and parts[0] in _TENS.split() and len(numbers[1]) == 1:
        return [numbers[0][0] + numbers[1]]
    for digits, scale in _NUMBER.findall(word.lower().replace(",", "")):
        numbers.append(digits.rstrip("0").rstrip(".") if "." in digits else digits)
        if scale in _SCALES:
            numbers.append(_SCALES[scale])
    return numbers


@lru_cache(2**17)
def _get_supported_keys(token: str) -> frozenset[str]:
    """Return the number and name keys that an article's `token` supports."""
    if token == "us":  # The pronoun, not the country.
        return frozenset()
    return frozenset(list_numbers(token)).union(*map(get_name_keys, _PART_SEPARATOR.split(token)))


@lru_cache(2**17)
def _get_required_keys(word: str) -> tuple[frozenset[str], ...]:
    """Return the keys of each number and name in `word`. The article needs one key of each."""
    numbers = [] if word.lower() in _IDIOMS else list_numbers(word)
    names = [
        part
        for part in _PART_SEPARATOR.split(word)
        if len(part) > 1
        and part[0].isupper()
        and part.lower() not in COMPANY_SUFFIXES
        and part.lower() not in _HEADLINE_VERBS
        and (part.isupper() or part.lower() not in FUNCTION_WORDS)
    ]
    name_keys = [get_name_keys(name) for name in names if not list_numbers(name)]
    return *(frozenset([number]) for number in numbers), *name_keys


@lru_cache(2**17)
def is_negation(token: str) -> bool:
    return token.lower() in _NEGATIONS or token.lower().endswith("n't")


@lru_cache(2**17)
def stem_word(word: str) -> str:
    """Return an approximate stem without a stemmer library: "stops" and "stopping" give "stop"."""
    stem = re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word.lower())
    return re.sub(r"(.)\1$", r"\1", stem)


class FactChecker:
    """Checks headlines against the numbers, names and negations of one article."""

    def __init__(self, document: Document) -> None:
        self._sentences = document.sentences
        tokens = list(chain.from_iterable(document.sentences))
        self._distinct_tokens = set(tokens)
        self._supported_keys: set[str] = set().union(
            *map(_get_supported_keys, self._distinct_tokens)
        )
        # "United States" supports U.S., and "Securities and Exchange Commission" supports SEC.
        letters = (token[0] for token in tokens if token not in ("of", "and", "&"))
        for is_upper, run in groupby(letters, str.isupper):
            initials = "".join(run).lower() if is_upper else ""
            for start in range(len(initials) - 1):
                self._supported_keys.update(initials[start : start + size] for size in (2, 3, 4, 5))

    def supports_word(self, word: str) -> bool:
        """Return whether the article has each number and capitalised name in `word`."""
        return not any(map(self._supported_keys.isdisjoint, _get_required_keys(word)))

    @cached_property
    def _negated_stems(self) -> set[str]:
        """The stems that the article has only as the first content word after a negation."""
        if not any(map(is_negation, self._distinct_tokens)):
            return set()
        negated, affirmed = set[str](), set[str]()
        for sentence in self._sentences:
            # "Not until June" postpones an event and does not deny it.
            is_postponed = "until" in sentence
            follows_negation = False
            for token in map(str.lower, sentence):
                if is_negation(token):
                    follows_negation = not is_postponed
                elif token in ("only", "just") or not token[0].isalnum():
                    follows_negation = False
                elif token not in STOP_WORDS and not token.endswith(("ly", "ever")):
                    (negated if follows_negation else affirmed).add(stem_word(token))
                    follows_negation = False
        return negated - affirmed

    def _find_repeated_names(self, words: Sequence[str]) -> list[str]:
        """Return the names that `words` repeat, and no sentence does: "Rovers beat Rovers"."""
        names = [word for word in words if word[0].isupper() and _get_required_keys(word)]
        return [
            name
            for name in dict.fromkeys(names)
            if names.count(name) > 1
            and all(sentence.count(name) < 2 for sentence in self._sentences)
        ]

    def list_warnings(self, words: Sequence[str]) -> tuple[str, ...]:
        """Return the warnings for a headline's `words`, of which only names must be capitalised.

        >>> facts = FactChecker(Document(["Japan has not approved a 4.2 pct rise".split()]))
        >>> facts.list_warnings(["Japanese", "approve", "5.1", "pct", "rise"])
        ('"5.1" is not in the article', 'the article has "approve" only with a negation')
        """
        warnings = [
            f'"{word}" is not in the article' for word in words if not self.supports_word(word)
        ]
        warnings += [f'"{name}" is repeated' for name in self._find_repeated_names(words)]
        if not NEGATIVE_WORD.search(" ".join(words).lower()):
            negated = (
                word for word in words if word.islower() and stem_word(word) in self._negated_stems
            )
            warnings += [f'the article has "{word}" only with a negation' for word in negated]
        return tuple(warnings)
