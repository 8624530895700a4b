"""Converts the HTML body that a CMS stores to plain-text paragraphs, in linear time."""

import html
import re
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

_COMMON_TAGS = "p|div|span|a|b|i|u|em|strong|h[1-6]|li|td|article|section|blockquote|font|body|html"
# A lone <P> or <B> is a ticker.
_COMMON_END_TAG = re.compile(rf"</(?:{_COMMON_TAGS}|figure)\s*>", re.IGNORECASE)
_VOID_TAG = re.compile(r"<br\s*/?>|<img\s+\w+=", re.IGNORECASE)
_OPENING_PARAGRAPH = re.compile(r"^[ \t]*<p[\s>]", re.MULTILINE)
_END_TAG = re.compile(r"</(\w+)")
# A start tag used as a word, as in "the <select> element".
_TAG_IN_SENTENCE = re.compile(
    r"""<(?<![^\s("“'‘]<)(?P<name>[A-Za-z]\w*+)[^<>]*>"""
    r"""(?=(?P<noun> (?:tag|element)s?\b)| \w|[,.;:)"”'’])"""
)
_END_TAG_OPTIONAL = {"br", "hr", "img", "wbr", "source", "p", "li", "dd", "dt", "tr", "td", "th"}

_BLOCK_TAGS = {
    "p",
    "div",
    "li",
    "tr",
    "article",
    "section",
    "blockquote",
    "pre",
    "dd",
    "dt",
    "table",
    "main",
    "br",
    "hr",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
}
_EXCLUDED_TAGS = {
    "head",
    "script",
    "style",
    "noscript",
    "template",
    "svg",
    "iframe",
    "nav",
    "aside",
    "footer",
    "figure",
    "figcaption",
    "button",
    "select",
    "address",
}
_CREDIT_CLASS = re.compile(
    r"byline|dateline|timestamp|caption|(?<![a-z])(?:authors?|shar(?:e|ing)|related|advert\w*|"
    r"cookies?|comments)(?![a-z]|.price)",
    re.IGNORECASE,
)
BLOCK_BREAK = "\u2029"
_LINE_BREAK = "\u2028"
# Keeps a Markdown line break, which only the sentence splitter can tell from a paragraph's end.
LINE_BREAK_TAG = "line-break"
_SEPARATORS = {
    **dict.fromkeys(_BLOCK_TAGS, BLOCK_BREAK),
    "td": " ",
    "th": " ",
    LINE_BREAK_TAG: _LINE_BREAK,
}
_MAX_DEPTH = 256
_TAG_BATCH = re.compile(r"(?:[^>]*+>){1,256}|[^>]+")

# The start and end index of an element's chunks of text.
_Span = tuple[int, int]


def escape_mentioned_tags(text: str) -> str:
    """Escape the tags that a sentence names, so that a parser keeps them as words.

    >>> escape_mentioned_tags("The <select> list is <b>new</b>.")
    'The &lt;select&gt; list is <b>new</b>.'
    """
    markup_names = {name.lower() for name in _END_TAG.findall(text)} | _END_TAG_OPTIONAL

    def escape_tag(match: re.Match[str]) -> str:
        is_markup = match["name"].lower() in markup_names and not match["noun"]
        return match[0] if is_markup else html.escape(match[0], quote=False)

    return _TAG_IN_SENTENCE.sub(escape_tag, text)


def is_html(text: str) -> bool:
    """Whether `text` is marked up with tags, as opposed to naming some."""
    if "<" not in text:
        return False
    if _COMMON_END_TAG.search(text):
        return True
    markup = escape_mentioned_tags(text)
    return bool(_VOID_TAG.search(markup) or _OPENING_PARAGRAPH.search(markup))


def get_element_text(element: Any) -> str:
    """Return the text of an lxml or ElementTree `element`, whitespace collapsed; "" for None."""
    return "" if element is None else " ".join("".join(element.itertext()).split())


def _is_hidden_or_author(attributes: Mapping[str, str]) -> bool:
    return (
        "hidden" in attributes
        or attributes.get("aria-hidden") == "true"
        or attributes.get("rel") == "author"
    )


class _TextCollector:
    """An lxml parser target that collects text without building a tree."""

    def __init__(self) -> None:
        self.chunks: list[str] = []
        self.data = self.chunks.append
        self.has_paragraph_tags = False
        # Each open element's first chunk index, and the list that its span belongs in, if any.
        self.open_elements: list[tuple[int, list[_Span] | None]] = []
        self.excluded_spans: list[_Span] = []
        self.credit_spans: list[_Span] = []
        self.heading_spans: list[_Span] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        spans = None
        if tag in _BLOCK_TAGS:
            self.chunks.append(BLOCK_BREAK)
            self.has_paragraph_tags |= tag == "p"
        if tag in _EXCLUDED_TAGS or (attributes and _is_hidden_or_author(attributes)):
            spans = self.excluded_spans
        elif tag == "h1":
            spans = self.heading_spans
        elif "class" in attributes and _CREDIT_CLASS.search(attributes["class"]):
            spans = self.credit_spans
        self.open_elements.append((len(self.chunks), spans))

    def end(self, tag: str) -> None:
        start_index, spans = self.open_elements.pop()
        if spans is not None:
            spans.append((start_index, len(self.chunks)))
        if tag in _SEPARATORS:
            self.chunks.append(_SEPARATORS[tag])

    def close(self) -> None:
        """lxml requires this method. `join_text` returns the result."""

    def _clear_spans(self, spans: list[_Span]) -> None:
        position = 0
        for start_index, end_index in sorted(spans):
            for index in range(max(start_index, position), end_index):
                self.chunks[index] = ""
            position = max(position, end_index)

    def join_text(self, keep_title: bool) -> str:
        """Return the text without excluded elements, credits, or an opening heading."""
        self._clear_spans(self.excluded_spans)
        spans = self.credit_spans
        if self.heading_spans and not keep_title:
            heading_span = self.heading_spans[0]
            if not "".join(self.chunks[: heading_span[0]]).strip():
                spans = [heading_span, *spans]
        if spans:
            offsets = list(accumulate(map(len, self.chunks), initial=0))
            # A class such as "has-author-box" may be on the element that wraps the story.
            max_length = offsets[-1] / 2
            self._clear_spans(
                [(start, end) for start, end in spans if offsets[end] - offsets[start] < max_length]
            )
        return "".join(self.chunks)


def _collapse_whitespace(block: str) -> str:
    if _LINE_BREAK not in block:
        return " ".join(block.split())
    lines = (" ".join(line.split()) for line in block.split(_LINE_BREAK))
    return "\n".join(filter(None, lines))


def extract_paragraphs(markup: str, keep_title: bool = False) -> str:
    """Return the prose of `markup`, with a blank line between paragraphs."""
    from lxml.etree import HTMLParser

    collector = _TextCollector()
    parser = HTMLParser(target=collector, encoding="utf-8", huge_tree=True)
    markup = escape_mentioned_tags(markup).replace(BLOCK_BREAK, " ").replace("\0", "")
    parser.feed(b"<body>")
    batches = _TAG_BATCH.findall(markup) if markup.count("<") > _MAX_DEPTH else [markup]
    for batch in batches:
        parser.feed(batch.encode(errors="replace"))
        # libxml2 searches all open elements for each end tag, which is quadratic in the depth.
        if len(collector.open_elements) > _MAX_DEPTH:
            parser.close()
            parser.feed(b"<body>")
    parser.close()
    text = collector.join_text(keep_title)
    if not collector.has_paragraph_tags:
        # WordPress stores paragraphs as blank lines, among inline tags.
        text = re.sub(r"\n\s*\n", BLOCK_BREAK, text)
    blocks = filter(str.strip, text.split(BLOCK_BREAK))
    return "\n\n".join(map(_collapse_whitespace, blocks))
