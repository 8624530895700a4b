"""Removal of an article's headline from its text, where it would leak the target.

An occurrence of the headline's words is removed if it stands alone, and kept if it is part of a
longer sentence.
"""

import re
from dataclasses import replace

from hlgen_jax.core.documents import Article
from hlgen_jax.data.text.boundaries import is_sentence_end
from hlgen_jax.data.text.credits import is_credit_line
from hlgen_jax.data.text.lexicon import (
    CALENDAR_WORDS,
    COMPANY_SUFFIXES,
    DANGLING_WORDS,
    EDITORIAL_LABELS,
    FUNCTION_WORDS,
    STOP_WORDS,
    is_finite_verb,
)
from hlgen_jax.data.text.tokens import BARE_WORD, compose_accents, list_bare_words

# A shorter headline is removed only if it fills a line. A longer one is not searched for.
_MIN_INLINE_WORDS, _MAX_WORDS = 2, 64
# The number of characters on each side of an occurrence that are examined.
_CONTEXT_CHARACTERS = 300
# Past this offset, a punctuated sentence with the headline's words is the headline's source.
_OPENING_CHARACTERS = 600
# Words are compared by a prefix of this length, as a cheap stem.
_STEM_CHARACTERS = 4

_SOURCE_SUFFIX = re.compile(r" [-|–—] [^-|–—]{1,40}$")
_LABEL_PREFIX = re.compile(rf"^(?:{'|'.join(sorted(EDITORIAL_LABELS))}) ?[:|–—-] ", re.IGNORECASE)
_OPENING_MARKS = "\"'‘“([*_#$£€¥"
# The punctuation directly after the headline's last word, and a separator between it and the story.
_ENDING = re.compile(
    r"""(?P<marks>[.!?…%"'’”)\]*_]*)(?P<separator>[^\S\r\n]*(?:[:|–—]|--|-(?=\s)))?"""
)
_SOURCE_LINE_END = re.compile(r"[^-|–—\r\n]{0,39}[^-|–—\r\n.!?](?=[\r\n])")
_SENTENCE_END = re.compile(r"""(?<=[a-z]{3})[.!?]["”]?\s+(?=["“A-Z])|\n\s*\n""")
_BOUNDARY = re.compile(r"""(?:[.!?…]["'’”)\]]*|[|:•·)–—]|\s-)$""")


def remove_headline(article: Article) -> Article:
    """Return `article` without copies of its headline in `text`, or itself if it has none.

    >>> remove_headline(Article("By Ada Vell\\nTalks fail The envoys left.", "Talks fail")).text
    'By Ada Vell\\n\\nThe envoys left.'
    """
    text = article.text
    for headline in _list_variants(article.headline):
        text = _remove_occurrences(text, headline)
    return article if text is article.text else replace(article, text=text)


def _list_variants(headline: str) -> list[str]:
    """Return `headline`, and its form without an editorial label and a publisher's name."""
    headline = compose_accents(headline).strip()
    stripped = _LABEL_PREFIX.sub("", _SOURCE_SUFFIX.sub("", headline))
    return (
        [headline, stripped] if stripped != headline and len(stripped.split()) > 2 else [headline]
    )


def _remove_occurrences(original: str, headline: str) -> str:
    words = BARE_WORD.findall(headline)
    if not 0 < len(words) <= _MAX_WORDS:
        return original
    text = compose_accents(original)
    # These two substring tests avoid compiling a pattern for nearly every article.
    lowered = text.lower()
    if not all(word.lower() in lowered for word in words):
        return original
    if " ".join(list_bare_words(headline)) not in " ".join(list_bare_words(text)):
        return original
    pattern = r"[\W_]{1,32}".join(map(re.escape, words))
    parts, position = [], 0
    for match in re.finditer(rf"(?<![^\W_]){pattern}(?![^\W_])", text, re.IGNORECASE):
        if match.start() >= position and (span := _find_removable_span(match, headline)):
            parts.append(text[position : span[0]])
            position = span[1]
    if not parts:
        return original
    parts.append(text[position:])
    remainder = "\n\n".join(part.strip() for part in parts if part.strip())
    return remainder if BARE_WORD.search(remainder) else original


def _find_removable_span(match: re.Match[str], headline: str) -> tuple[int, int] | None:
    """Return the offsets of an occurrence with its punctuation, or None if it must be kept."""
    text, occurrence = match.string, match[0]
    context = text[max(0, match.start() - _CONTEXT_CHARACTERS) : match.start()]
    before = context.rstrip(_OPENING_MARKS)
    start = match.start() - (len(context) - len(before))
    ending = _ENDING.match(text, match.end())
    assert ending is not None
    end = ending.end()
    line_before = re.split(r"[\r\n]", before)[-1].strip().lstrip("#")
    starts_line = not line_before
    if starts_line and ending["separator"] and (source := _SOURCE_LINE_END.match(text, end)):
        # "Talks fail - The Wire", unless the next line continues a wrapped sentence.
        is_wrapped = _continues_in_lower_case(text[source.end() : source.end() + 40])
        end = end if is_wrapped else source.end()
    after = text[end : end + _CONTEXT_CHARACTERS]
    ends_line = not re.split(r"[\r\n]", after)[0].strip()

    if not after.strip() and not re.search(r"[.!?]\s", before):
        return None  # Removing it would leave no article text.
    if before[-1:].strip() and not _BOUNDARY.search(before):
        return None  # The first word is the end of a compound.
    if _ends_mid_sentence(before):
        return None
    if starts_line and ends_line:
        is_wrapped = not ending["marks"] and _continues_in_lower_case(after)
        is_quotation = start > _OPENING_CHARACTERS and "." in ending["marks"]
        return (
            None
            if is_wrapped or is_quotation
            else (start - _get_heading_marker_length(before), end)
        )
    if len(list_bare_words(occurrence)) < _MIN_INLINE_WORDS:
        return None

    starts_segment = (
        starts_line or bool(_BOUNDARY.search(line_before)) or is_credit_line(line_before)
    )
    if not starts_segment and occurrence.split()[0].islower():
        return None
    following = after.lstrip().lstrip(_OPENING_MARKS)
    if _continues_in_lower_case(f" {following}") or not (ends_line or following[:1].isalnum()):
        return None
    if _has_sentence_end(occurrence, ending["marks"], following):
        is_quotation = bool(set(ending["marks"]) & set("\"'’”") - set(headline))
        has_headline_mark = headline.endswith(("?", "!")) and not occurrence[0].islower()
        is_in_opening = start <= _OPENING_CHARACTERS and not is_quotation
        stands_alone = is_in_opening and (starts_segment or has_headline_mark)
    elif ends_line:
        stands_alone = True
    elif ending["separator"]:
        stands_alone = starts_segment and following[0].isupper()
    else:
        stands_alone = _starts_new_sentence(occurrence, following, follows_label=not starts_segment)
    return (start, end) if stands_alone else None


def _get_heading_marker_length(before: str) -> int:
    """Return the length of the Markdown heading marker with which `before` ends."""
    return len(before) - len(before.rstrip("# \t"))


def _ends_mid_sentence(before: str) -> bool:
    """Return whether `before` ends within a sentence, in the occurrence's paragraph."""
    stripped = before.rstrip()
    if not stripped or before[len(stripped) :].count("\n") > 1:
        return False
    return stripped[-1] == "," or stripped.split()[-1] in DANGLING_WORDS | {"said", "says"}


def _continues_in_lower_case(after: str) -> bool:
    """Return whether cased text continues with a lower-case word, in the same paragraph."""
    remainder = after.lstrip()
    if not remainder or after[: len(after) - len(remainder)].count("\n") > 1:
        return False
    is_lower_case = remainder[0].islower() and remainder.split(None, 1)[0].islower()
    return is_lower_case and not (
        remainder.islower() and after[0] in "\r\n" and len(remainder) > 40
    )


def _has_sentence_end(occurrence: str, marks: str, following: str) -> bool:
    if set(marks) & set("!?…"):
        return True
    return "." in marks and is_sentence_end(occurrence.split()[-1], following or "The")


def _starts_new_sentence(occurrence: str, following: str, follows_label: bool) -> bool:
    """Return whether `following` starts the story, with only a space after `occurrence`.

    "Storm hits Florida" is followed by a new sentence in "The coast was flooded" and in "Residents
    fled", but not in "Keys early on Monday".
    """
    sentence = _SENTENCE_END.split(following, maxsplit=1)[0]
    words = BARE_WORD.findall(sentence)
    if sentence.isupper() or not words[0][0].isupper():
        return False
    long_words = [word for word in occurrence.split() if word.isalpha() and len(word) > 3]
    if len(long_words) > 2 and not any(word[0].islower() for word in long_words):
        # Prose is never in upper case or Title Case.
        return words[0].lower() not in COMPANY_SUFFIXES
    first_word = words[0].lower()
    if first_word in FUNCTION_WORDS and not words[0][1:].isupper():
        return True
    if first_word in COMPANY_SUFFIXES or first_word in CALENDAR_WORDS:
        return False
    if follows_label:
        return True
    predicate = next((word for word in words if word.islower() and len(word) > 1), "")
    if is_finite_verb(predicate):
        return True
    # A lead sentence repeats words of its headline. The remainder of the same sentence does not.
    return len(_collect_stems(occurrence) & _collect_stems(sentence)) > 1


def _collect_stems(text: str) -> set[str]:
    return {word[:_STEM_CHARACTERS] for word in list_bare_words(text) if word not in STOP_WORDS}
