"""Extracts a saved web page's story and headline with trafilatura, without network access."""

import html
import logging
import re
import warnings
from copy import copy
from itertools import dropwhile
from typing import Any

from hlgen_jax.core.errors import UserError
from hlgen_jax.data.readers.html_fragments import BLOCK_BREAK, get_element_text
from hlgen_jax.data.readers.markup import extract_body_text

# Trafilatura logs each pass that finds nothing. `extract_page` reports an empty page itself.
logging.getLogger("trafilatura").setLevel(logging.CRITICAL)

# Extraction takes more than linear time in the number of elements.
MAX_PAGE_ELEMENTS = 50_000
# libxml2 stops parsing at this depth.
MAX_PAGE_DEPTH = 256
# With less visible text than this, a page may be rendered by scripts.
_MIN_STORY_CHARACTERS = 250

# Trafilatura reads dialogs and most hidden elements. A story that scripts reveal is kept.
_HIDDEN_ELEMENTS = (
    "//body//*[self::dialog or @role='dialog' or @role='alertdialog' or @hidden"
    " or contains(translate(@style, ' ', ''), 'display:none')][not(.//h1)][count(.//p) < 5]"
)
_LOGO_HEADINGS = "//h1[contains(@class, 'logo') or contains(@id, 'logo') or .//a/@href='/']"
_SENTENCE_END = re.compile(r"""[.!?…:।؟]["'”’»)\]]*$|[^\W\d]{5}[.!?।؟]["'”’»)]* |[。！？]""")
_NON_PROSE_TAGS = "head", "list", "table"


def _parse_page(markup: str) -> Any:
    from trafilatura import load_html

    # Without an <html> tag, trafilatura rejects a page that has only one element.
    tree = load_html(markup if "html" in markup[:50].lower() else f"<html>{markup}")
    if tree is None:
        raise UserError("the page is empty")
    if tree.xpath("count(//*)") > MAX_PAGE_ELEMENTS:
        raise UserError(f"the page exceeds the limit of {MAX_PAGE_ELEMENTS:,} elements")
    if tree.xpath("/*" * MAX_PAGE_DEPTH):
        raise UserError(f"the page exceeds the limit of {MAX_PAGE_DEPTH - 1} nested elements")
    return tree


def _extract_prose(tree: Any, favor_precision: bool) -> list[str]:
    """Return the story's paragraphs, starting from the first that contains a sentence."""
    from lxml.etree import strip_elements
    from trafilatura import bare_extraction

    document: Any = bare_extraction(
        tree,
        favor_precision=favor_precision,
        include_comments=False,
        include_tables=False,
        prune_xpath=_HIDDEN_ELEMENTS,
    )
    if document is None:
        return []
    for element in document.body.iter("p", "div", "quote", "lb", *_NON_PROSE_TAGS):
        element.text = BLOCK_BREAK + (element.text or "")
        element.tail = BLOCK_BREAK + (element.tail or "")
    strip_elements(document.body, *_NON_PROSE_TAGS, with_tail=False)
    blocks = "".join(document.body.itertext()).split(BLOCK_BREAK)
    paragraphs = (" ".join(block.split()) for block in blocks)
    return list(dropwhile(lambda text: not _SENTENCE_END.search(text), filter(None, paragraphs)))


def _extract_json_ld_story(tree: Any) -> str:
    from trafilatura import baseline

    # Given only the scripts, `baseline` cannot fall back to the page's other text.
    scripts = tree.makeelement("html")
    scripts.extend(map(copy, tree.xpath("//script[contains(., 'articleBody')]")))
    _, text, _ = baseline(scripts)
    return extract_body_text(text)


def _extract_headline(tree: Any) -> str:
    from trafilatura import extract_metadata

    for logo in tree.xpath(_LOGO_HEADINGS):
        logo.drop_tree()
    with warnings.catch_warnings(action="ignore"):  # dateutil warns of time zones that it lacks.
        title = html.unescape(extract_metadata(tree, extensive=False).title or "")
    # A title in the metadata often has the site's name next to the heading.
    headings = map(get_element_text, tree.iter("h1"))
    return next((text for text in headings if text in title and 2 * len(text) > len(title)), title)


def _drop_paragraphs_above(tree: Any, headline: str) -> None:
    """Remove the teasers and notices that precede the heading that matches `headline`."""
    heading = next((h1 for h1 in tree.iter("h1") if get_element_text(h1) == headline), None)
    if heading is None:
        return
    above = heading.xpath("preceding::p")
    below = heading.xpath("following::p")
    if len("".join(map(get_element_text, above))) < len("".join(map(get_element_text, below))):
        for paragraph in above:
            paragraph.drop_tree()


def extract_page(markup: str) -> tuple[str, str]:
    """Return a page's text and headline. The caller prefixes a `UserError` with the file name."""
    tree = _parse_page(markup)
    headline = _extract_headline(tree)
    _drop_paragraphs_above(tree, headline)
    text = "\n\n".join(_extract_prose(tree, favor_precision=True))
    if len(text) < _MIN_STORY_CHARACTERS:
        text = max(text, _extract_json_ld_story(tree), key=len)
    if not text:
        text = "\n\n".join(_extract_prose(tree, favor_precision=False))
    if not text:
        raise UserError("the page contains no story; save it after it has loaded in a browser")
    return text, headline
