"""Truecasing of a headline: names get the article's case, and other words follow a case style."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain, groupby, pairwise

from hlgen_jax.core.documents import Document
from hlgen_jax.data.text.capitals import capitalize_name
from hlgen_jax.data.text.lexicon import FUNCTION_WORDS, SUFFIXES, make_word_set
from hlgen_jax.data.text.vocabulary import Vocabulary

# The words that AP Title Case leaves in lower case: articles, short prepositions and conjunctions.
_MINOR_WORDS = make_word_set("a an the and but or nor for of to in on at by as per via vs.")
# In upper-case text, an unknown word of up to this many letters is treated as an acronym.
_MAX_ACRONYM_LENGTH = 4
_CLITICS = make_word_set("'s 're 've 'll 'd 'm")
_AFTER_JOINED_DASH = re.compile(r"(?<=[–—])[a-z](?![A-Z])")
_AMOUNT = re.compile(r"\d+,\d")


def infer_case_style(headlines: Mapping[str, int], prose: Vocabulary) -> str:
    """Return the case style of headlines with the word counts in `headlines`.

    Only words that `prose` spells in lower case are counted. Lower-cased headlines give "sentence".
    """
    counts = {
        word: count
        for word, count in headlines.items()
        if len(word) > 3 and (prose.get_spelling(word) or "").islower()
    }
    for style, has_style in (("upper", str.isupper), ("title", lambda word: word[0].isupper())):
        styled_count = sum(count for word, count in counts.items() if has_style(word))
        if styled_count > sum(counts.values()) / 2:
            return style
    return "sentence"


# Each hypothesis of a beam is recased against the same sentences.
@lru_cache(1024)
def _find_ambiguous_capitals(sentence: tuple[str, ...]) -> set[int]:
    """Return the indices of the words whose case may come from position or typography."""
    word_indices = [index for index, token in enumerate(sentence) if token[0].isalpha()]
    long_words = [sentence[index] for index in word_indices if len(sentence[index]) > 3]
    if " ".join(sentence).isupper() or (len(long_words) > 3 and all(map(str.istitle, long_words))):
        return set(word_indices)
    ambiguous = {index for index in word_indices[:1] if sentence[index].istitle()}
    is_table = 5 * sum(token[0].isdigit() for token in sentence) > len(sentence) > 8
    if is_table:
        titled = {index for index in word_indices if sentence[index].istitle()}
        ambiguous |= {index for index in titled if titled.isdisjoint((index - 1, index + 1))}
    for is_upper, group in groupby(range(len(sentence)), lambda index: sentence[index].isupper()):
        run = list(group)
        if (
            is_upper
            and len(run) > 1
            and any(len(sentence[index]) > _MAX_ACRONYM_LENGTH for index in run)
        ):
            ambiguous.update(run)
    return ambiguous


def _is_in_label(sentence: list[str], index: int) -> bool:
    """Return whether `sentence[index]` is in a name ("Acme Oil Corp") or a label ("Net 1,200")."""
    next_token = sentence[index + 1] if index + 1 < len(sentence) else ""
    return sentence[index - 1].istitle() or bool(_AMOUNT.match(next_token))


def restore_case(words: Sequence[str], document: Document, prose: Vocabulary) -> list[str]:
    """Return `words` in the case that `document` uses, preferring occurrences in the same context.

    A word that `document` lacks gets its spelling in `prose`.

    >>> article = Document([["A", "new", "bank", "opens", "in", "New", "York", "."]])
    >>> restore_case(["new", "york", "bank"], article, Vocabulary([]))
    ['New', 'York', 'bank']
    """
    headline = ["", *map(str.lower, words), ""]
    positions = {word: position for position, word in enumerate(headline) if word}
    votes: dict[str, dict[str, float]] = {word: defaultdict(float) for word in positions}
    for sentence in document.sentences:
        lowered = ["", *map(str.lower, sentence), ""]
        if positions.keys().isdisjoint(lowered) or lowered[1:-1] == sentence:
            continue
        ambiguous = _find_ambiguous_capitals(tuple(sentence))
        for index, token in enumerate(sentence):
            previous_word, word, next_word = lowered[index : index + 3]
            if word not in positions:
                continue
            left_matches = previous_word == headline[positions[word] - 1] != ""
            right_matches = next_word == headline[positions[word] + 1] != ""
            prose_spelling = prose.get_spelling(word)
            if word in _CLITICS:
                votes[word][word] += 1
            elif index in ambiguous:
                # "Standard Oil said" starts with a name.
                starts_name = (
                    right_matches and index + 1 not in ambiguous and sentence[index + 1].istitle()
                )
                if starts_name or prose_spelling is None:
                    is_acronym = token.isupper() and len(token) <= _MAX_ACRONYM_LENGTH
                    spelling = token if is_acronym else capitalize_name(token)
                    votes[word][spelling] += 0.1 + 100 * starts_name
            elif left_matches or right_matches or token.islower():
                votes[word][token] += 1.01 + 100 * (left_matches + right_matches)
            elif prose_spelling != word or not (
                word in FUNCTION_WORDS or _is_in_label(sentence, index)
            ):
                votes[word][token] += 1
    for word, next_word in pairwise(headline):
        if word in ("march", "may") and next_word.isdigit() and word not in votes[word]:
            votes[word] = {word.title(): 1}

    def choose_spelling(word: str) -> str:
        spellings = votes[word.lower()]
        return max(spellings, key=spellings.__getitem__, default=prose.get_spelling(word) or word)

    return list(map(choose_spelling, words))


def apply_model_capitals(
    generated: Sequence[str], restored: Sequence[str], document: Document
) -> list[str]:
    """Return `restored`, except where a cased model's `generated` word has a deliberate case.

    >>> article = Document([["hires"]])
    >>> apply_model_capitals(["US", "hires", "Bush"], ["us", "hires", "bush"], article)
    ['US', 'hires', 'Bush']
    """
    long_words = [word for word in generated[1:] if len(word) > 3 and word[0].isalpha()]
    is_title_case = not any(map(str.islower, long_words)) and len(long_words) > 1
    is_upper_case = " ".join(generated).isupper()
    article_tokens = set(chain.from_iterable(document.sentences))

    def choose_spelling(previous_word: str, word: str, restored_word: str) -> str:
        if word.isupper() and 1 < len(word) <= _MAX_ACRONYM_LENGTH:
            is_deliberate = not is_upper_case and restored_word.islower()
        elif previous_word in ".:?!":
            is_deliberate = previous_word == "." and word.islower()  # As in amazon.com.
        else:
            is_unknown = restored_word.islower() and restored_word not in article_tokens
            is_deliberate = is_unknown and not is_title_case
        return word if is_deliberate else restored_word

    return list(map(choose_spelling, ["", *generated], generated, restored))


def apply_case_style(words: Sequence[str], style: str) -> list[str]:
    """Return `words` in "sentence", "title", "upper" or "lower" case.

    >>> apply_case_style(["eBay", "to", "cut", "in-house", "jobs"], "title")
    ['eBay', 'to', 'Cut', 'In-House', 'Jobs']
    """
    if style in ("upper", "lower"):
        return [getattr(word, style)() for word in words]

    word_indices = [index for index, word in enumerate(words) if any(map(str.isalnum, word))]
    styled = []
    for index, word in enumerate(words):
        starts_clause = _starts_clause(words, index, style)
        if style == "title" and word != "n't":
            # The AP capitalises the first and the last word of a headline, whatever they are.
            is_minor = word.rstrip(",;)\"'") in _MINOR_WORDS
            if starts_clause or index in word_indices[-1:] or not is_minor:
                first_part, *other_parts = word.split("-")
                parts = (
                    part if part in _MINOR_WORDS else _capitalize_word(part) for part in other_parts
                )
                word = "-".join([_capitalize_word(first_part), *parts])
            word = _AFTER_JOINED_DASH.sub(lambda match: match[0].upper(), word)
        styled.append(_capitalize_word(word) if starts_clause else word)
    return styled


def _capitalize_word(word: str) -> str:
    """Capitalise `word` after any opening punctuation, unless it has a capital, as eBay does."""
    remainder = word if word.lower() in _CLITICS else word.lstrip("\"'([")
    if not remainder.split("-")[0].islower():
        return word
    return word[: len(word) - len(remainder)] + remainder[0].upper() + remainder[1:]


def _starts_clause(words: Sequence[str], index: int, style: str) -> bool:
    """Return whether `words[index]` starts a sentence, or in Title Case follows a colon or dash.

    The punctuation may be a separate token, or the end of the previous word.
    """
    earlier, before = ["", "", *words[max(0, index - 2) : index]][-2:]
    if before in ("", "?", "!") or (before == "." and earlier.lower() not in SUFFIXES):
        return True
    if style != "title":
        return False
    is_quoted = words[index][0] == '"' and len(words[index]) > 1
    ends_clause = before.rstrip("\"')").endswith((":", ";", "?", "!", "–", "—"))
    return before == "-" or is_quoted or ends_clause
