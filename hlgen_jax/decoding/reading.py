"""Turns a caller's texts into the documents that a backend reads, or into per-article errors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from hlgen_jax.config import Experiment
from hlgen_jax.core.documents import Article, Document, Headline
from hlgen_jax.data.readers.markup import extract_body_text
from hlgen_jax.data.readers.streams import MAX_RECORD_BYTES, TOO_LARGE
from hlgen_jax.data.text.amr.parsers import SUPPLIED_SOURCE, find_trees
from hlgen_jax.data.text.capitals import Truecaser
from hlgen_jax.data.text.headline_removal import remove_headline
from hlgen_jax.data.text.language import LanguageCheck
from hlgen_jax.data.text.sentences import analyse_text, list_written_sentences
from hlgen_jax.data.text.tokens import is_word
from hlgen_jax.data.text.vocabulary import Vocabularies
from hlgen_jax.decoding import short_texts
from hlgen_jax.extractive.backend import FULL_TEXT_CONFIG

# Articles are grouped by length within a window of at most this many articles or characters.
_WINDOW_ARTICLES, _WINDOW_CHARACTERS = 1024, 2_500_000


@dataclass
class Entry:
    """An article, its document, and a `result` with its id, warnings and any error."""

    article: Article
    document: Document
    result: Headline
    # Whether the text is no longer than a headline, so that `short_texts` handles it.
    is_short: bool = False


def convert_to_article(text: object) -> Article:
    """Return an `Article` unchanged, a string as an article, and anything else as an error."""
    if isinstance(text, str):
        return Article(text if len(text) > MAX_RECORD_BYTES else extract_body_text(text))
    return text if isinstance(text, Article) else Article("", error="the text is not a string")


class ArticleReader:
    """Reads articles for one model. `graph_sources` made the AMR graphs that it was trained on."""

    def __init__(
        self, config: Experiment, vocabularies: Vocabularies, graph_sources: Sequence[str]
    ) -> None:
        self._text_config, self._graph_sources = config.text, graph_sources
        self._needs_trees = "tree" in config.model.features
        self._is_abstractive = bool(vocabularies)
        self._language_check = LanguageCheck(vocabularies)
        self._truecaser = Truecaser(vocabularies)

    def read_windows(
        self,
        texts: Iterable[object],
        apply_rules: bool,
        preprocess: Callable[[Article], Article] = remove_headline,
    ) -> Iterator[list[Entry]]:
        """Yield the entries of `texts` in lists of bounded size. See `read_entry`."""
        window: list[Entry] = []
        character_count = 0
        for number, text in enumerate(texts, 1):
            entry = self.read_entry(text, number, apply_rules, preprocess)
            window.append(entry)
            character_count += len(entry.article.text) + len(entry.article.amr or "")
            if len(window) == _WINDOW_ARTICLES or character_count >= _WINDOW_CHARACTERS:
                yield window
                window, character_count = [], 0
        yield window

    def read_entry(
        self,
        text: object,
        default_id: int,
        apply_rules: bool,
        preprocess: Callable[[Article], Article] = remove_headline,
    ) -> Entry:
        """Return the entry of `text` after `preprocess`, without its AMR tree.

        `apply_rules` truecases text in capitals, rejects other languages and marks short texts.
        """
        article = convert_to_article(text)
        article_id = default_id if article.id is None else article.id
        if len(article.text) > MAX_RECORD_BYTES:
            result = Headline(article_id, error=f"the text is {TOO_LARGE}")
            return Entry(Article(""), Document([]), result)
        article = preprocess(article)
        document = analyse_text(article.text, self._text_config)
        if apply_rules:
            article, document = self._truecase_article(article, document)
        full_text = "" if self._has_all_tokens(document) else article.text
        document = replace(document, prepared=article.prepared, full_text=full_text)
        if error := article.error or self._find_error(document, apply_rules):
            return Entry(article, document, Headline(article_id, error=error))
        token_count = sum(map(len, document.sentences))
        warnings = (
            (f"the article was cut after {token_count} tokens",) if document.is_truncated else ()
        )
        is_short = apply_rules and self._is_too_short(article, document)
        return Entry(article, document, Headline(article_id, warnings=warnings), is_short)

    def complete_documents(self, entries: Sequence[Entry]) -> list[Document]:
        """Return the documents of `entries`, after adding any AMR trees and their warnings."""
        if self._needs_trees:
            sources = self._graph_sources
            trees = find_trees([entry.article for entry in entries], self._text_config)
            for entry, tree in zip(entries, trees, strict=True):
                warnings = [*entry.result.warnings, tree.warning]
                if tree.concepts and sources and tree.source not in (SUPPLIED_SOURCE, *sources):
                    names = " and ".join(sources)
                    warnings.append(
                        f"its AMR graph is from {tree.source}; training's, from {names}"
                    )
                entry.document = replace(entry.document, tree=tree)
                entry.result = replace(entry.result, warnings=tuple(filter(None, warnings)))
        return [entry.document for entry in entries]

    def _has_all_tokens(self, document: Document) -> bool:
        """Return whether `FULL_TEXT_CONFIG` would give the same tokens as `document` has."""
        config = self._text_config
        if config == FULL_TEXT_CONFIG.text:
            return True
        is_partial = config.opening_only or document.is_truncated
        return config.preprocessing == "plain" and not is_partial

    def _truecase_article(self, article: Article, document: Document) -> tuple[Article, Document]:
        """Return `article` and its `document`, with any text in capitals converted."""
        sentences = list_written_sentences(document)
        recased = self._truecaser.recase_sentences(sentences)
        if recased == sentences:
            return article, document
        # Prepared words still have their capitals. The other features need no parser or spaCy.
        prepared = {name: column for name, column in article.prepared.items() if name != "words"}
        article = replace(article, text="\n\n".join(recased), prepared=prepared)
        recased_document = analyse_text(article.text, self._text_config)
        return article, replace(
            recased_document, is_truncated=document.is_truncated or recased_document.is_truncated
        )

    def _find_error(self, document: Document, apply_rules: bool) -> str | None:
        """Return why `document` can have no headline, or None."""
        if not any(is_word(token) for sentence in document.sentences for token in sentence):
            return "the text has no words"
        if not apply_rules:
            return None
        if self._is_abstractive and short_texts.has_too_few_words(document):
            return "the text has too few distinct words to summarize"
        text = " ".join(list_written_sentences(document))
        if language := self._language_check.find_unsupported_language(text):
            supported = " and ".join(map(repr, self._language_check.languages))
            return f"the text's language is {language!r}, and the model reads {supported}"
        return None

    def _is_too_short(self, article: Article, document: Document) -> bool:
        if not (self._is_abstractive and short_texts.is_headline_length(document)):
            return False
        # Under `text.opening_only`, the document may be the short opening of a long article.
        full_text_config = replace(self._text_config, opening_only=False)
        return short_texts.is_headline_length(analyse_text(article.text, full_text_config))
