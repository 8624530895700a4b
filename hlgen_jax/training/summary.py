"""A finished run's summary: sample headlines, ROUGE, and signs that it has not learned."""

import json
import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree

from hlgen_jax.config import Experiment
from hlgen_jax.core.console import make_printable
from hlgen_jax.core.documents import Article, Headline
from hlgen_jax.data.readers import sample
from hlgen_jax.data.records.store import Split
from hlgen_jax.data.text.sentences import split_sentences
from hlgen_jax.decoding.generator import HeadlineGenerator
from hlgen_jax.decoding.neural import NeuralBackend
from hlgen_jax.decoding.support import compute_doubtful_fraction
from hlgen_jax.evaluation.results import RougeScores
from hlgen_jax.evaluation.rouge import compute_rouge, format_scores
from hlgen_jax.runtime import hosts
from hlgen_jax.storage.checkpoints import list_checkpoint_steps
from hlgen_jax.training.clock import Clock
from hlgen_jax.training.loop import Trainer

log = logging.getLogger(__name__)

_MAX_ARTICLES, _GROUP_SIZE, _SAMPLE_COUNT = 500, 250, 5


@dataclass(frozen=True, kw_only=True)
class TrainingResult:
    """A finished job, whose fields docs/python.md defines. It can be passed as its run's path."""

    directory: Path
    config: Experiment
    step: int
    synthetic: bool
    best: dict[str, float]
    losses: dict[str, float]
    abs_valid_loss: float | None
    rouge: dict[str, RougeScores]
    doubtful_fraction: float | None
    samples: list[tuple[str, str]]
    warnings: list[str]

    def __fspath__(self) -> str:
        return str(self.directory)

    __str__ = __fspath__


def _score_with_baselines(articles: Sequence[Article], headlines: Sequence[str]) -> dict[str, Any]:
    """Return ROUGE for the model and two extractive baselines, if rouge-score is installed."""
    if not find_spec("rouge_score"):
        log.info("rouge-score is not installed, so the final ROUGE is skipped.")
        return {}
    systems = {
        "model": headlines,
        "first eight words": [" ".join(article.text.split()[:8]) for article in articles],
        "first sentence": [next(split_sentences(article.text)) for article in articles],
    }
    references = [[article.headline] for article in articles]
    return {name: compute_rouge(outputs, references) for name, outputs in systems.items()}


def _list_warnings(
    headlines: Sequence[str], scores: dict[str, Any], losses: dict[str, float]
) -> list[str]:
    """Return a warning for each sign that the model has not learned."""
    warnings = []
    top_count = Counter(headline.lower() for headline in headlines).most_common(1)[0][1]
    if top_count > max(1, len(headlines) / 2):
        warnings.append(
            f"The model gives the same headline for {top_count} of {len(headlines)} articles."
        )
    if losses and losses["shuffled"] < 1.01 * losses["valid"]:
        warnings.append("Shuffling the articles hardly raises the loss: the model ignores them.")
    for name, baseline in scores.items():
        if baseline["rouge1"]["f1"] > scores["model"]["rouge1"]["f1"]:
            warnings.append(f"The model loses to the {name} on ROUGE-1 F1.")
    return warnings


def _decode_validation_sample(
    generator: HeadlineGenerator, valid: Split, clock: Clock
) -> tuple[list[Article], list[Headline]]:
    """Return as many validation articles and their results as the deadline allows."""
    articles = list(islice(valid.iterate_articles(features=True), _MAX_ARTICLES))
    results: list[Headline] = []
    while len(results) < len(articles) and (not results or clock.has_time("decoding")):
        group = articles[len(results) :][
            : _GROUP_SIZE if clock.has_time("decoding") else _SAMPLE_COUNT
        ]
        with clock.pause("decoding"):
            results += generator.generate(group)
    return articles[: len(results)], results


def _compute_shuffled_loss(trainer: Trainer, params: PyTree) -> dict[str, float]:
    """Return the best validation loss, and the loss with each headline on another article."""
    count = len(trainer.phase.valid_split)
    if count < 2 or not hosts.broadcast_from_primary_host(trainer.clock.has_time("validation")):
        return {}
    params = jax.make_array_from_process_local_data(
        trainer.devices.replicated, jax.device_get(params)
    )
    order = np.random.default_rng(0).permutation(count)
    permutation = np.roll(order, 1)[np.argsort(order)]  # A permutation with no fixed point.
    shuffled = trainer.phase.validate(params, permutation)["loss"]
    return {"valid": trainer.best["valid_loss"], "shuffled": shuffled}


def _write_summary(trainer: Trainer, summary: dict[str, Any], headlines: Sequence[str]) -> None:
    """Add the warnings to `summary`, and write it to `summary.json`."""
    run, progress = trainer.run, trainer.progress
    summary["warnings"] = _list_warnings(headlines, summary["rouge"], summary["losses"])
    second_phase_start = progress.start if progress.phase else math.inf
    if run.config.two_phase and trainer.best["step"] <= second_phase_start:
        summary["warnings"].append(
            "The AMR encoder has not lowered ABS's validation loss, so the model is ABS."
        )
    (run.directory / "summary.json").write_text(json.dumps(summary, indent=2))


def summarize_run(trainer: Trainer) -> TrainingResult:
    """Decode validation articles from the best checkpoint, and return the result on every host."""
    run, is_primary = trainer.run, hosts.process_info.is_primary
    summary: dict[str, Any] = {
        "synthetic": run.synthetic,
        "best": trainer.best,
        "abs_valid_loss": trainer.progress.start_loss,
    }
    with hosts.synchronize_errors():
        backend = NeuralBackend(run)
        if is_primary:
            generator = HeadlineGenerator(backend, run.config)
            articles, results = _decode_validation_sample(
                generator, trainer.phase.valid_split, trainer.clock
            )
            headlines = [result.headline or "" for result in results]
            summary["rouge"] = _score_with_baselines(articles, headlines)
            probabilities = [result.support_probability for result in results]
            summary["doubtful_fraction"] = compute_doubtful_fraction(probabilities)
    summary["losses"] = _compute_shuffled_loss(trainer, backend.params)
    with hosts.synchronize_errors():
        if is_primary:
            _write_summary(trainer, summary, headlines)
            references = [article.headline for article in articles[:_SAMPLE_COUNT]]
            summary["samples"] = list(zip(references, headlines, strict=False))
            summary["step"] = max(list_checkpoint_steps(run.directory, "latest"), default=0)
    summary = hosts.broadcast_from_primary_host(summary)
    summary["rouge"] = {name: RougeScores.from_dict(x) for name, x in summary["rouge"].items()}
    summary["samples"] = list(map(tuple, summary["samples"]))
    return TrainingResult(directory=run.directory, config=run.config, **summary)


def format_result(result: TrainingResult) -> str:
    """Return what the `train` command prints when it ends."""
    lines = [f"The data is {sample.NOTICE}."] if result.synthetic else []
    lines.append("Validation headlines from the best checkpoint:")
    for reference, headline in result.samples:
        lines += [f"  reference  {make_printable(reference)}", f"  model      {headline}", ""]
    if result.rouge:
        lines.append(
            f"ROUGE-1 / 2 / L on {result.rouge['model'].count} validation articles "
            "(protocol full; 95% intervals):"
        )
    for name, scores in result.rouge.items():
        f1_line, recall_line = format_scores(scores.to_dict())
        lines += [f"  {name:18}{f1_line}", f"  {'':18}{recall_line}"]
    if result.doubtful_fraction is not None:
        lines.append(
            f"The support checker doubts {result.doubtful_fraction:.0%} of the model's "
            "validation headlines."
        )
    if result.losses:
        template = "Validation loss {valid:.3f}; with the articles shuffled, {shuffled:.3f}."
        lines.append(template.format(**result.losses))
    lines += [f"Warning: {warning}" for warning in result.warnings]
    return "\n".join([*lines, f"The run is in {result.directory}"])
