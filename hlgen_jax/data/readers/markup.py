"""Removes HTML, entities, shortcodes and Markdown from a text or a headline."""

import html
import re

from hlgen_jax.data.readers.html_fragments import escape_mentioned_tags, extract_paragraphs, is_html
from hlgen_jax.data.readers.markdown import is_markdown, render_markdown, split_front_matter
from hlgen_jax.data.readers.shortcodes import remove_shortcodes

_ENTITY = re.compile(r"&(?:[a-zA-Z]\w{1,30}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});")
# Some feeds have lost the ampersands of their entities, and have backslashes for line breaks.
_BARE_ENTITY = re.compile(r" (?=(?:#3[469]|quot|amp);)")
_BACKSLASHES = re.compile(r"(?:\\r)?\\n(?=[\\A-Z\"])|\\+")
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\")
_BLOCK_END_TAG = re.compile(r"</(?:p|div)>", re.IGNORECASE)


def _decode_entities(text: str) -> str:
    if ";" not in text:
        return text
    return _ENTITY.sub(lambda match: html.unescape(match[0]), _BARE_ENTITY.sub(" &", text))


def extract_body_text(text: str, keep_title: bool = False) -> str:
    """Return a story as plain text. An opening <h1> is dropped unless `keep_title` is set.

    >>> extract_body_text("<p>AT&amp;T <b>buys</b> Acme.</p><p>It paid<br>in cash.</p>")
    'AT&T buys Acme.\\n\\nIt paid\\n\\nin cash.'
    >>> extract_body_text("![A gull](gull.jpg) **Acme** drops [the <blink> tag](/blink).")
    'Acme drops the <blink> tag.'
    """
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    _, text = split_front_matter(text)
    text = remove_shortcodes(text)
    has_tags = is_html(text)
    if not has_tags:
        text = _decode_entities(text)
        has_tags = is_html(text)
    # Markdown may contain inline tags, but an asterisk among HTML's blocks is literal.
    if not (has_tags and _BLOCK_END_TAG.search(text)) and is_markdown(text):
        return extract_paragraphs(render_markdown(escape_mentioned_tags(text)), keep_title)
    if has_tags:
        return extract_paragraphs(text, keep_title)
    if "\\" in text and not _WINDOWS_PATH.search(text):
        text = _BACKSLASHES.sub(lambda match: "\n" if "n" in match[0] else " ", text)
    return text.replace("\xa0", " ")


def extract_plain_text(headline: str) -> str:
    """Return a headline on one line, with no tags or entities."""
    if is_html(headline):
        headline = extract_paragraphs(headline, keep_title=True)
    return " ".join(_decode_entities(headline).split())
