"""Changes to training pairs, so that a model learns to copy names and not to invent them."""

import zlib
from itertools import takewhile

from hlgen_jax.data.text.lexicon import AGENCIES, COMPANY_SUFFIXES, EDITORIAL_LABELS, FUNCTION_WORDS
from hlgen_jax.data.text.tokens import is_word
from hlgen_jax.data.text.vocabulary import Vocabulary

_ACCENTS = str.maketrans("aelosz", "áëłøšž")


def remove_label(headline: list[str]) -> list[str]:
    """Return `headline` without an editorial label at its start or an "(AP)" at its end.

    >>> remove_label(["OPINION", ":", "Taxes", "must", "fall"])
    ['Taxes', 'must', 'fall']
    """
    if headline[-1:] == [")"] and "(" in headline[2:] and headline[-2].lower() in AGENCIES:
        headline = headline[: headline.index("(", 2)]
    labelled = (
        len(headline) > 3 and headline[0].lower() in EDITORIAL_LABELS and headline[1] in ":-–—|"
    )
    return headline[2:] if labelled else headline


def remove_absent_subject(
    headline: list[str], words: list[str], vocabulary: Vocabulary
) -> list[str]:
    """Return `headline` without a leading name that the article `words` do not contain.

    >>> prose = Vocabulary(["sea", "galley", "Inc", "profit", "rises"])
    >>> remove_absent_subject("sea galley inc profit rises".split(), ["Profit", "up"], prose)
    ['profit', 'rises']
    """
    content = {word.lower() for word in words if is_word(word)} - FUNCTION_WORDS
    absent = takewhile(
        lambda word: word not in content and not word[0].isdigit(), map(str.lower, headline)
    )
    names = [
        index
        for index, word in enumerate(absent)
        if word in COMPANY_SUFFIXES or (is_word(word) and not vocabulary.get_spelling(word))
    ]
    rest = headline[names[-1] + 1 :] if names else headline
    # The rest must be a complete headline, which "to buy Acme" is not.
    is_complete = len(rest) > 1 and is_word(rest[0]) and rest[0].lower() not in FUNCTION_WORDS
    return rest if is_complete else headline


def augment_entity_name(headline: list[str], words: list[str]) -> tuple[list[str], list[str]]:
    """Return the pair. In one pair of eight, a name that occurs in both is reversed.

    Otherwise a small archive, whose names are all single tokens, teaches no copying of new ones.
    """
    checksum = zlib.crc32(" ".join(words[:40]).encode())
    if checksum % 8:
        return headline, words
    titled = {word.lower() for word in words if word.isalpha() and word.istitle()}
    names = sorted(titled.intersection(map(str.lower, headline)).difference(words, FUNCTION_WORDS))
    if not names:
        return headline, words
    name = names[checksum // 16 % len(names)]
    synthetic_name = name[::-1].translate(_ACCENTS if checksum % 16 else {}).title()
    headline, words = (
        [synthetic_name if w.lower() == name else w for w in tokens] for tokens in (headline, words)
    )
    return headline, words
