"""Markdown detection, front matter parsing, and rendering to HTML."""

import re
from functools import cache
from typing import Any

from hlgen_jax.data.readers.html_fragments import LINE_BREAK_TAG

# Each pattern is searched only if its substring occurs, which keeps plain text fast. A heading
# needs a line after it, since Gigaword's one-line texts mask digits as "#".
_SYNTAX_PATTERNS = {
    "](": re.compile(r"\]\([^\s()/.#]*+[/.#][^\s()]*+(?: \"[^\"\n]*\")?\)"),
    "]: ": re.compile(r"^\[[^\[\]\n]+\]: (?:https?:|/)", re.MULTILINE),
    "*": re.compile(r"\*(?<![^\s(\"“]\*)(\*{0,2})[^\s*][^*\n]*(?<=\S)\*\1(?![\w*])"),
    "_": re.compile(r"_(?<![^\s(\"“]_)(_?)[^\W_][^_\n]*(?<=\S)_\1(?!\w)"),
    "# ": re.compile(r"^#{1,6} [^\sa-z#].*\n\s*\S", re.MULTILINE),
    "===": re.compile(r"\S *\n={3,} *\n"),
}
_FRONT_MATTER = re.compile(
    r"\s*(?P<fence>---|\+\+\+) *\n(?P<fields>(?:#.*\n)*[\w-]+ ?[:=].*\n(?:.*\n){0,500}?)"
    r"(?P=fence) *(?:\n|$)"
)
_TITLE_FIELD = re.compile(r"""^title ?[:=] *+(["']?)(?![>|])(.{1,300}?)\1 *$""", re.MULTILINE)
# Prose that CommonMark would consume as syntax. Each match's punctuation is escaped.
_LITERAL_PROSE = re.compile(
    r"""(?<![^\s("“])[^\W_]++(?:\*++[^\W_]++)++"""  # E*Trade, 2*3
    r"|^ *+\d{3,}+[.)](?= )"  # A year that starts a line is not a list marker.
    r"|^ *+\[(?=[^\[\]\n]++\]: (?![/#<]|\S*[./:]\w))"  # [Update]: Closed
    r"|^#(?= \d.*\. *$)"  # "# 1 seed Duke lost."
    r"|(?<=[a-z]\.\n)=(?===)",  # A rule below a sentence does not underline a heading.
    re.MULTILINE,
)
_PUNCTUATION = re.compile(r"[*.)\[#=]")
_DATA_URI = re.compile(r"\(data:[\w/+.-]+;base64,[\w+/=]*")
# The parser is slow pure Python. This limit is several times a model's input length.
_MAX_RENDERED_CHARACTERS = 2**16


def split_front_matter(text: str) -> tuple[str, str]:
    """Return the `title` of any YAML or TOML front matter, and the text after that block."""
    if not (front_matter := _FRONT_MATTER.match(text)):
        return "", text
    title = _TITLE_FIELD.search(front_matter["fields"])
    return title[2] if title else "", text[front_matter.end() :].lstrip("\n")


def is_markdown(text: str) -> bool:
    """Whether `text` has a link, an image, emphasis or a heading in Markdown's syntax."""
    return any(
        substring[0] in text and substring in text and pattern.search(text)
        for substring, pattern in _SYNTAX_PATTERNS.items()
    )


@cache
def _create_parser() -> Any:
    from markdown_it import MarkdownIt

    # News text indents its paragraphs, which CommonMark would read as code blocks.
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("code")
    parser.add_render_rule("softbreak", lambda *_: f"<{LINE_BREAK_TAG}></{LINE_BREAK_TAG}>")
    return parser


def render_markdown(text: str) -> str:
    """Return `text` as HTML. Any text past the size limit follows it unrendered."""
    text = _DATA_URI.sub("(#", text)
    source = _LITERAL_PROSE.sub(
        lambda match: _PUNCTUATION.sub(r"\\\g<0>", match[0]), text[:_MAX_RENDERED_CHARACTERS]
    )
    return _create_parser().render(source) + text[_MAX_RENDERED_CHARACTERS:].replace("\n\n", "<p>")
