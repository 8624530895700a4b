"""Removal of bylines, dates and datelines from the start of an article."""

import re

# Only this many non-blank lines, and this many characters of each, are searched.
_MAX_LINES, _MAX_CHARACTERS = 6, 200

_NAME = r"(?:[A-ZÀ-Þ\u0100-\u017f][\w.'&/-]*|and|of|for|the|de|del|van|von|bin|al-\w+|[&|•·–—-])"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE = (
    rf"(?:{_MONTH} {_DAY},? \d{{4}}|{_DAY} {_MONTH},? \d{{4}}|\d{{1,4}}[/.-]\d\d?[/.-]\d{{2,4}})"
)
_TIME = r"(?:[ ,|·T-]+(?:at )?\d\d?[:.]\d\d(?::\d\d)? ?(?i:[ap]\.?m\.?)?(?: ?[A-Z]{1,4})?)?"
_TIMESTAMP = (
    rf"(?:(?i:published|posted|(?:last )?updated)(?: on)?:? )?(?:[A-Z]\w{{2,8}},? )?{_DATE}{_TIME}"
)
_ROLE = r"(?i:staff|senior|special|reporter|writer|correspondent|editor|contributor)"
_BYLINE = (
    rf"(?:By|BY|by|(?:Written|Reporting|Story) by):? {_NAME}(?:,? (?:{_NAME}|{_ROLE})){{0,14}}"
)
_CREDIT_LINE = re.compile(rf"{_BYLINE}(?:[ ,|·–—-]+{_TIMESTAMP})?|{_TIMESTAMP}")

_AGENCY = r"\((?:[A-Z][\w.&/-]*+ ?){1,4}\)"
_DASH = r"(?: ?[–—] ?| [_-] )"
_LOCATION = r"[A-ZÀ-Þ\u0100-\u017f][A-ZÀ-Þ\u0100-\u017f.'-]+(?:\.com)?(?:[ /][A-ZÀ-Þ.'-]{2,}){0,3}"
_LOCATION_DETAIL = rf"(?:, (?:{_NAME}|\d+)(?: (?:{_NAME}|\d+)){{0,2}}?){{0,3}}"
_SENTENCE_START = r"""(?=["'$£€]?[^\W_a-z])"""
# In "IBM — America's oldest — said", the first dash opens a parenthesis.
_NO_CLOSING_DASH = r"(?![^.]{0,60}(?:[–—] ?| - )[a-z])"
_DATELINE = re.compile(
    rf"(?:(?:By|BY) )?(?:(?:{_NAME}|\d+),? ){{0,12}}{_AGENCY}{_DASH}(?! ?[a-z]+\b)"
    rf"|(?:(?:{_NAME}|\d+),? ){{0,4}}"
    rf"(?<!Press )\((?:CNN\w*|AP|AFP|Reuters|UPI)\) ?{_SENTENCE_START}"
    # "US–China talks" does not start with a location.
    rf"|(?![A-Z.]{{2,4}}[–—])(?:{_BYLINE} )??"
    rf"(?:(?:{_LOCATION}|Reuters){_LOCATION_DETAIL}{_DASH}){{1,2}}"
    rf"{_SENTENCE_START}{_NO_CLOSING_DASH}"
)

_KNOWN_AGENCY = (
    r"(?:AP|AFP|Reuters|UPI|CNN|PTI|ANI|IANS|APP|AAP|EFE|ANSA|TASS|dpa|Xinhua|Yonhap|Bernama)"
)
_ANY_AGENCY = rf"(?:{_AGENCY}|\(dpa\)|/[A-Z][\w-]+(?: [A-Z]\w+)?/)"
_CITY = r"[A-ZÀ-Þ\u0100-\u017f][\w.'/-]*(?:,? (?:[A-ZÀ-Þ\u0100-\u017f][\w.'/-]*|de|del)){0,4}?"
_DAY_OF_YEAR = rf"(?:{_MONTH} {_DAY}|{_DAY} {_MONTH})(?:,? \d{{4}})?"
_SEPARATOR = r"(?: ?(?:[:|–—]|-(?!\d)) ?)"
# A location with a date or an agency is a dateline in any letter case, and with any separator.
_FULL_DATELINE = re.compile(
    rf"(?!(?:On|In|By|At|From|Since|Until) )"
    rf"(?:{_CITY}, {_DAY_OF_YEAR}(?:[.,]? {_ANY_AGENCY}(?:{_SEPARATOR}|\.? |$)"
    # A dash after a date may also open a range or a parenthesis.
    rf"|{_SEPARATOR}(?!{_DAY_OF_YEAR}\b){_NO_CLOSING_DASH})"
    rf"|{_CITY} \({_DAY_OF_YEAR}\){_SEPARATOR}"
    rf"|(?:{_CITY},? ?)?\({_KNOWN_AGENCY}\){_SEPARATOR}"
    rf"|{_LOCATION}{_LOCATION_DETAIL}(?: ?[–—] ?| ){_ANY_AGENCY}(?:[–—]|: )"
    rf"|{_CITY}, {_LOCATION}(?<=[A-Z]{{4}}){_DASH}{_NO_CLOSING_DASH})"
    rf"(?:{_SENTENCE_START}|$)"
)
# "NEW DELHI: The ...". A shorter word is more often initials that name a source, as in "WHO: ...".
_COLON_DATELINE = re.compile(
    rf"(?:(?=[^:]{{5}}){_LOCATION}|OSLO|ROME|LIMA|DOHA|KYIV|PUNE|BERN|BAKU|RIGA|GAZA|SUVA)"
    rf"{_LOCATION_DETAIL}: "
    rf"(?!(?:I|We|You)\b){_SENTENCE_START}(?=(?:\S+ ){{5}})"
)
_SPEAKER = re.compile(r"\n[A-Z][A-Z .,]{2,40}: ")


def is_credit_line(line: str) -> bool:
    """Return whether all of `line` is a byline or a date."""
    return len(line) < _MAX_CHARACTERS and bool(_CREDIT_LINE.fullmatch(" ".join(line.split())))


def _is_cited_source(line: str, text: str) -> bool:
    """Return whether `text` attributes a statement to the label before the colon in `line`."""
    label = re.escape(line[:_MAX_CHARACTERS].partition(":")[0].strip())
    attribution = (
        rf"(?<!\b(?:in|of|at) )(?<!from )\b{label} (?:said|says|told|added|warned)\b"
        rf"|\b(?:said|says|according to) {label}[,.]"
    )
    return bool(re.search(attribution, text, re.IGNORECASE))


def _remove_dateline(line: str, allow_bare_colon: bool) -> str:
    prefix = " ".join(line[:_MAX_CHARACTERS].split())
    match = _DATELINE.match(prefix) or _FULL_DATELINE.match(prefix)
    if not match and allow_bare_colon:
        match = _COLON_DATELINE.match(prefix)
    if not match:
        return line
    character_count = len("".join(match[0].split()))
    remainder = re.sub(rf"(?:\s*\S){{{character_count}}}\s*", "", line, count=1)
    # An upper-case news alert may end with "- SOURCES", which is not a dateline separator.
    is_certain = "(" in match[0] or re.search(f", {_DAY_OF_YEAR}", match[0])
    return (
        remainder
        if is_certain or remainder[:_MAX_CHARACTERS] != remainder[:_MAX_CHARACTERS].upper()
        else line
    )


def remove_credits(text: str) -> str:
    """Return normalised `text` without its leading credits, or unchanged if no word would remain.

    >>> remove_credits("By Ada Vell\\nMay 4, 2019\\nOSLO, May 4 (Reuters) - Prices rose.")
    'Prices rose.'
    """
    lines = text.splitlines(keepends=True)
    output_lines: list[str] = []
    line_count = 0
    for line in lines:
        if line_count == _MAX_LINES:
            break
        # The continuation of a wrapped sentence may resemble a byline or a date.
        previous_line = output_lines[-1].rstrip() if output_lines else ""
        is_wrapped = 0 < len(previous_line) <= 120 and previous_line[-1] not in '.?!"'
        if is_wrapped:
            output_lines.append(line)
        elif is_credit_line(line):
            output_lines.append("")
        else:
            # In a transcript, a word in capitals before a colon names the speaker.
            is_first = not any(map(str.strip, output_lines))
            allow_bare_colon = is_first and ":" in line and len(_SPEAKER.findall(text)) < 2
            if allow_bare_colon and _COLON_DATELINE.match(line.lstrip()[:_MAX_CHARACTERS]):
                allow_bare_colon = not _is_cited_source(line, text)
            output_lines.append(_remove_dateline(line, allow_bare_colon))
        if line.strip():
            line_count += 1
    remainder = "".join(output_lines + lines[len(output_lines) :])
    return remainder if any(map(str.isalnum, remainder)) else text
