"""The headlines that a caller gives with the articles, to be scored or checked."""

from collections.abc import Iterable
from dataclasses import replace

from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.data.text.headline_removal import remove_headline
from hlgen_jax.data.text.tokens import is_word, normalise_text, tokenize
from hlgen_jax.decoding.reading import convert_to_article

MAX_HEADLINE_CHARACTERS = 1000


def list_aligned(texts: Iterable, headlines: Iterable) -> tuple[list, list]:
    """Return both arguments as lists, or raise `UserError` if their lengths differ."""
    texts, headlines = list(texts), list(headlines)
    if len(texts) != len(headlines):
        raise UserError(f"Give one headline per text, got {len(headlines)} for {len(texts)}.")
    return texts, headlines


def attach_headline(text: object, headline: str) -> Article:
    """Return `text` as an article with `headline`, and without any headline that it had."""
    return replace(remove_headline(convert_to_article(text)), headline=headline)


def _find_headline_error(headline: object) -> str | None:
    if not isinstance(headline, str | None):
        return "the headline is not a string"
    if not headline:
        return "the headline is missing"
    if len(headline) > MAX_HEADLINE_CHARACTERS:
        return f"the headline has {len(headline)} characters, above {MAX_HEADLINE_CHARACTERS}"
    has_words = any(map(is_word, tokenize(normalise_text(headline))))
    return None if has_words else "the headline has no words"


def prepare_for_check(article: Article) -> Article:
    """Return `article` with an error if its headline is invalid, or else without its title line.

    A title in the text would support itself. A sentence of the text, with its period, is kept.
    """
    if error := article.error or _find_headline_error(article.headline):
        return replace(article, error=error)
    sentence = article.headline.strip().removesuffix(".") + "."
    return article if sentence.lower() in article.text.lower() else remove_headline(article)
