"""`HeadlineGenerator`, the Python interface for generating, scoring and checking headlines."""

import logging
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from hlgen_jax.config import DecodeConfig, Experiment
from hlgen_jax.config.decoding import MODEL_OPTIONS, SCORING_OPTIONS, list_decode_options
from hlgen_jax.config.options import check_option_names
from hlgen_jax.config.registry import find_pretrained_family
from hlgen_jax.config.sampling import SamplingConfig
from hlgen_jax.core.documents import Article, Candidate, Document, Headline, HeadlineScore
from hlgen_jax.core.errors import UserError
from hlgen_jax.core.explanations import Explanation
from hlgen_jax.core.files import RUN_FILE_NAME
from hlgen_jax.core.programs import ProgramCache
from hlgen_jax.core.remote import resolve_path
from hlgen_jax.data.readers import sample
from hlgen_jax.data.text.vocabulary import Vocabularies
from hlgen_jax.decoding import short_texts
from hlgen_jax.decoding.given_headlines import attach_headline, list_aligned, prepare_for_check
from hlgen_jax.decoding.reading import ArticleReader, Entry
from hlgen_jax.decoding.support import HeadlineAssessor
from hlgen_jax.extractive.backend import FULL_TEXT_CONFIG, ExtractiveBackend
from hlgen_jax.extractive.methods import METHODS

log = logging.getLogger(__name__)

Option = int | float | str | None
Texts = str | Article | Iterable[str | Article]


@runtime_checkable
class GenerationBackend(Protocol):
    """Produces candidate headlines for documents."""

    programs: ProgramCache
    # Empty for an extractive method.
    vocabularies: Vocabularies

    @property
    def identity(self) -> str:
        """A string that distinguishes this model's parameters from any other's."""

    def generate_candidates(
        self, documents: Sequence[Document], config: DecodeConfig
    ) -> list[list[Candidate]]:
        """Return each document's candidates, best first."""

    def explain(
        self, document: Document, config: DecodeConfig
    ) -> tuple[list[Candidate], Explanation]:
        """Return one document's candidates, and the explanation of the best."""

    def list_warm_up_shapes(self, config: DecodeConfig) -> list[tuple[int, int]]:
        """Return a word count and an article count for each program that it may compile."""


@runtime_checkable
class ProbabilisticBackend(Protocol):
    """The additional methods of a backend that has a distribution over headlines."""

    def sample_candidates(
        self, documents: Sequence[Document], config: DecodeConfig, sampling: SamplingConfig
    ) -> list[list[Candidate]]:
        """Return each document's independent samples."""

    def encode_target(self, headline: object) -> list[int]:
        """Return the ids that `score_targets` needs for `headline`, or raise `UserError`."""

    def score_targets(
        self, documents: Sequence[Document], targets: Sequence[Sequence[int]], config: DecodeConfig
    ) -> list[list[tuple[str, float]]]:
        """Return each token of each document's target with its log-probability."""


def assign_ids(articles: Iterable[Article]) -> Iterator[Article]:
    """Yield `articles`, replacing a missing id by the article's index, counted from 1."""
    for number, article in enumerate(articles, 1):
        yield replace(article, id=number) if article.id is None else article


def find_run_directory(model: str | os.PathLike[str]) -> Path | None:
    """Return the directory that `model` names, or None for a method or a pretrained model.

    A run directory of the same name takes precedence.
    """
    directory = resolve_path(os.path.expanduser(model))
    needs_no_run = str(model) in METHODS or find_pretrained_family(str(model))
    if needs_no_run and not (directory / RUN_FILE_NAME).exists():
        return None
    if not directory.is_dir():
        raise UserError(
            f"No model at {model}: give a run directory that `train` wrote, a T5's directory, "
            f"a name such as google/flan-t5-small or hf:OWNER/NAME, or one of {', '.join(METHODS)}."
        )
    return directory


def _wrap_single_item(items: Any) -> Iterable:
    return [items] if isinstance(items, str | Article) else items


def _apply_options(
    config: DecodeConfig, options: Mapping[str, Any], known_names: Collection[str]
) -> DecodeConfig:
    check_option_names(options, known_names)
    return replace(config, **{name: value for name, value in options.items() if value is not None})


def _build_result(entry: Entry, candidates: list[Candidate], config: DecodeConfig) -> Headline:
    result = entry.result
    if not candidates:
        return replace(result, error=result.error or "no headline fits the limits")
    if config.checks_headlines and candidates[0].support_probability is None:
        # These were quoted from the article, so no model has a log-probability for them.
        assessor = HeadlineAssessor(entry.document)
        candidates = [assessor.assess_candidate(candidate, None) for candidate in candidates]
    listed = tuple(candidates) if config.candidates > 1 or config.plain else ()
    return replace(_merge_candidate(result, candidates[0]), candidates=listed)


def _merge_candidate(result: Headline, candidate: Candidate) -> Headline:
    """Return an article's `result` with `candidate` as its headline."""
    return replace(
        result,
        headline=candidate.headline,
        score=candidate.score,
        support_probability=candidate.support_probability,
        warnings=result.warnings + candidate.warnings,
    )


def _quote_short_text(entry: Entry, config: DecodeConfig) -> list[Candidate] | None:
    """Return the candidates of an entry that needs no search, and None for any other."""
    if entry.result.error:
        return []
    return short_texts.quote_text(entry.document, config) if entry.is_short else None


def _filter_candidates(
    candidates: list[Candidate], entry: Entry, config: DecodeConfig
) -> list[Candidate]:
    if entry.is_short:
        return short_texts.select_abridgements(candidates, entry.document, config)
    return candidates


class HeadlineGenerator:
    """Returns one result per article, in order. An invalid article's result has an `error`."""

    def __init__(
        self, backend: GenerationBackend, config: Experiment, graph_sources: Sequence[str] = ()
    ) -> None:
        """`graph_sources` names the origins of the AMR graphs that the model was trained on."""
        self.backend, self.config = backend, config
        self._reader = ArticleReader(config, backend.vocabularies, graph_sources)

    @classmethod
    def load(cls, model: str | os.PathLike[str]) -> "HeadlineGenerator":
        """Load the best checkpoint of a run directory, a pretrained T5, or an extractive method."""
        directory = find_run_directory(model)
        if directory is None and str(model) in METHODS:
            return cls(ExtractiveBackend(METHODS[str(model)], str(model)), FULL_TEXT_CONFIG)
        from hlgen_jax.decoding.neural import NeuralBackend
        from hlgen_jax.storage.runs import Run

        run = Run.load(directory) if directory else Run.from_pretrained(str(model))
        backend = NeuralBackend(run)
        if run.synthetic:
            log.warning("This model's training data is %s.", sample.NOTICE)
        return cls(backend, run.config, run.graphs)

    def generate(self, texts: Texts, **options: Option) -> list[Headline]:
        """Return the result for each text. See `stream` for the options."""
        return list(self.stream(texts, **options))

    def stream(self, texts: Texts, **options: Option) -> Iterator[Headline]:
        """As `generate`, in constant memory. Articles with no id are numbered from 1.

        The options are the fields of `DecodeConfig`. An omitted or None one keeps the run's value.
        """
        config = self.resolve_options(**options)
        windows = self._reader.read_windows(_wrap_single_item(texts), not config.plain)
        return (result for window in windows for result in self._generate_window(window, config))

    def resolve_options(self, **options: Option) -> DecodeConfig:
        """Return the run's `DecodeConfig` with `options` applied."""
        config = _apply_options(self.config.decode, options, list_decode_options())
        if config.plain:
            self._get_probabilistic_backend("A plain search")
        return config

    def explain(
        self, text: str | Article, **options: Option
    ) -> tuple[Headline, Explanation | None]:
        """Return one article's result and, unless that has an error, its `Explanation`."""
        config = self.resolve_options(**options)
        entry = self._reader.read_entry(text, 1, not config.plain)
        candidates = _quote_short_text(entry, config)
        explanation = Explanation(entry.document)
        if candidates is None:
            (document,) = self._reader.complete_documents([entry])
            generated, explanation = self.backend.explain(document, config)
            candidates = _filter_candidates(generated, entry, config)
            if candidates[:1] != generated[:1]:  # The attention belongs to a rejected headline.
                explanation = Explanation(document)
        return _build_result(entry, candidates, config), explanation if candidates else None

    def sample_headlines(
        self,
        texts: Texts,
        sample_count: int = 1,
        *,
        seed: int = 0,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        **options: Option,
    ) -> list[Headline]:
        """Return a result for each text, whose `candidates` are `sample_count` independent samples.

        A sample's random numbers depend only on `seed`, the text and the sample's index. `options`
        are the decode options in `MODEL_OPTIONS`.
        """
        backend = self._get_probabilistic_backend("sample_headlines")
        sampling = SamplingConfig(sample_count, seed, temperature, top_k, top_p)
        config = self._resolve_model_options(options)
        results = []
        for window in self._reader.read_windows(_wrap_single_item(texts), apply_rules=False):
            documents = self._reader.complete_documents([e for e in window if not e.result.error])
            samples = iter(backend.sample_candidates(documents, config, sampling))
            for entry in window:
                candidates = [] if entry.result.error else next(samples)
                results.append(_build_result(entry, candidates, config))
        return results

    def score_headlines(
        self, texts: Texts, headlines: str | Iterable[str | Sequence[str]], **options: Option
    ) -> list[HeadlineScore]:
        """Return the log-probability of each headline given the text at the same index.

        A headline is a string, or a sequence of the model's tokens such as `Candidate.tokens`.
        `options` are the decode options in `MODEL_OPTIONS`.
        """
        backend = self._get_probabilistic_backend("score_headlines")
        config = self._resolve_model_options(options)
        texts, headlines = list_aligned(_wrap_single_item(texts), _wrap_single_item(headlines))
        results: list[HeadlineScore] = []
        for window in self._reader.read_windows(texts, apply_rules=False):
            window_headlines = headlines[len(results) : len(results) + len(window)]
            results += self._score_window(backend, window, window_headlines, config)
        return results

    def check_headlines(
        self, texts: Texts, headlines: str | Iterable[str] | None = None, **options: Option
    ) -> list[Headline]:
        """Return each given headline with its `score`, `support_probability` and `warnings`.

        `headlines` pair with `texts` by index. Without them, each `Article.headline` is checked.
        `options` are the decode options in `SCORING_OPTIONS`.
        """
        articles = _wrap_single_item(texts)
        if headlines is not None:
            articles = map(attach_headline, *list_aligned(articles, _wrap_single_item(headlines)))
        return list(self.stream_checks(articles, **options))

    def stream_checks(self, articles: Iterable[Article], **options: Option) -> Iterator[Headline]:
        """As `check_headlines` for `articles` with their headlines, in constant memory."""
        check_option_names(options, SCORING_OPTIONS)
        config = self._resolve_model_options(options)
        windows = self._reader.read_windows(articles, True, prepare_for_check)
        return (result for window in windows for result in self._check_window(window, config))

    def _get_probabilistic_backend(self, feature: str) -> ProbabilisticBackend:
        if not isinstance(self.backend, ProbabilisticBackend):
            raise UserError(
                f"{feature} needs a neural model, but {self.backend.identity} is an extractive "
                "method, which assigns no probabilities to tokens."
            )
        return self.backend

    def _resolve_model_options(self, options: Mapping[str, Option]) -> DecodeConfig:
        return _apply_options(self.config.decode.reduce_to_model_options(), options, MODEL_OPTIONS)

    def _generate_window(self, window: list[Entry], config: DecodeConfig) -> Iterator[Headline]:
        pairs = [(entry, _quote_short_text(entry, config)) for entry in window]
        documents = self._reader.complete_documents([e for e, quoted in pairs if quoted is None])
        generated = iter(self.backend.generate_candidates(documents, config) if documents else ())
        for entry, candidates in pairs:
            if candidates is None:
                candidates = _filter_candidates(next(generated), entry, config)
            yield _build_result(entry, candidates, config)

    def _check_window(self, window: list[Entry], config: DecodeConfig) -> Iterator[Headline]:
        headlines = [entry.article.headline for entry in window]
        scores: list[float | None] = [None] * len(window)
        if isinstance(self.backend, ProbabilisticBackend):
            # This also sets the error of an entry whose headline has too many tokens.
            scored = self._score_window(self.backend, window, headlines, config)
            scores = [None if each.score is None else round(each.score, 4) for each in scored]
        for entry, headline, score in zip(window, headlines, scores, strict=True):
            if entry.result.error:
                yield entry.result
                continue
            candidate = HeadlineAssessor(entry.document).assess_external_headline(headline)
            yield replace(_merge_candidate(entry.result, candidate), score=score)

    def _score_window(
        self,
        backend: ProbabilisticBackend,
        window: list[Entry],
        headlines: Sequence[object],
        config: DecodeConfig,
    ) -> Iterator[HeadlineScore]:
        valid_entries, targets = [], []
        for entry, headline in zip(window, headlines, strict=True):
            if not entry.result.error:
                try:
                    targets.append(backend.encode_target(headline))
                    valid_entries.append(entry)
                except UserError as error:
                    entry.result = replace(entry.result, error=str(error))
        documents = self._reader.complete_documents(valid_entries)
        outputs = iter(backend.score_targets(documents, targets, config))
        for result in (entry.result for entry in window):
            if result.error:
                yield HeadlineScore(result.id, error=result.error)
                continue
            tokens, log_probs = zip(*next(outputs), strict=True)
            score = config.normalize_score(sum(log_probs), len(tokens))
            yield HeadlineScore(
                result.id, tokens, log_probs, sum(log_probs), score, result.warnings
            )
