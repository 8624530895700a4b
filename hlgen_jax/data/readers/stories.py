"""Parses a text or Markdown file that holds one story, with or without a title line."""

import re

from hlgen_jax.data.readers.markdown import split_front_matter
from hlgen_jax.data.readers.markup import extract_body_text
from hlgen_jax.data.text.credits import is_credit_line, remove_credits
from hlgen_jax.data.text.lexicon import is_finite_verb

_MAX_TITLE_WORDS = 25
_MAX_TITLE_CHARACTERS = 200
_UNDERLINE = re.compile(r"[ \t]*(?:-{3,}|={3,})[ \t]*\n")
# The full stop of "U.S." does not end a sentence.
_PROSE_ENDING = re.compile(r"""(?:[,;:]|(?<!\.[A-Z])\.|[!?](?=["”’]))["'”’)\]]*(?:\[\d+\])*$""")
_MARKED_HEADING = re.compile(r"\s*+(?:#|<h\d|.+\n *(?:={3}|-{3}))")
# Phrases that occur in a lead sentence but not in a headline.
_LEAD_PHRASE = re.compile(
    r"\b(?:on (?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|yesterday|last night)\b|, .* said$"
)
_MIN_LEAD_WORDS = 14
_MAX_CREDIT_LINES = 3


def _is_sentence(line: str) -> bool:
    """Whether `line` is a story's first sentence, despite having no closing full stop."""
    # A dateline with no agency in parentheses may be a headline's label, as in "BREAKING: ...".
    if "(" in line.removesuffix(remove_credits(line)):
        return True
    words = line.split()
    if not any(word.islower() and is_finite_verb(word.strip(",.")) for word in words):
        return False
    determiner_count = sum(word.lower() in ("a", "an", "the") for word in words)
    is_long = len(words) >= _MIN_LEAD_WORDS or line.endswith(".")
    return bool(_LEAD_PHRASE.search(line)) or (is_long and determiner_count >= 2)


def _is_title(line: str, remainder: str) -> bool:
    if len(line) > _MAX_TITLE_CHARACTERS or len(line.split()) > _MAX_TITLE_WORDS:
        return False
    if _PROSE_ENDING.search(line) or not remainder.strip():
        return False
    first_word = remainder.split(maxsplit=1)[0]
    next_line = remainder.partition("\n")[0].strip()
    if not next_line or is_credit_line(next_line):
        return line.islower() or not first_word.islower()
    # In hard-wrapped text, the next word would not have fitted on the first line.
    is_wrapped = len(line) + len(first_word) > 0.8 * len(next_line)
    return not is_wrapped and not first_word.islower()


def parse_story(content: str) -> tuple[str, str]:
    """Return the text and the title, which is in the front matter or on the first line.

    >>> parse_story("# Bridge to close\\n\\nThe council **voted**.")
    ('The council voted.', 'Bridge to close')
    """
    title, content = split_front_matter(content)
    if title:
        return extract_body_text(content), title
    text = extract_body_text(content, keep_title=True)
    first_line, _, remainder = text.lstrip().partition("\n")
    credit_lines: list[str] = []
    while is_credit_line(first_line) and not _MARKED_HEADING.match(content):
        if len(credit_lines) == _MAX_CREDIT_LINES:
            return text, ""
        credit_lines.append(first_line)
        first_line, _, remainder = remainder.lstrip().partition("\n")
    if underline := _UNDERLINE.match(remainder):
        remainder = "\n" + remainder[underline.end() :]
    title = first_line.strip()
    if _is_title(title, remainder) and (_MARKED_HEADING.match(content) or not _is_sentence(title)):
        return "\n\n".join([*credit_lines, remainder.lstrip()]), title
    return text, ""
