"""Times the commands that need no model: `prepare` and `evaluate`, and ROUGE itself."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, measure_seconds, run_module
from benchmarks.workload import read_corpus, write_articles
from hlgen_jax.evaluation.rouge import METRICS, compute_rouge


def benchmark_prepare(work_directory: Path, data: Path | None) -> Iterator[Row]:
    """Time the full command on all cores, against spaCy's sentencizer on one core."""
    import spacy

    texts = [article.text for article in read_corpus(data)]
    pipeline = spacy.blank("en")
    pipeline.add_pipe("sentencizer")
    word_counts = [len(text.split()) for text in texts]
    source = ("--data", data) if data else ()
    baseline_seconds = measure_seconds(
        lambda: [list(parse.sents) for parse in pipeline.pipe(texts[:3000])]
    )
    for config in ("slgen", "slgen_copy"):
        output = work_directory / f"prepared-{config}-{len(texts)}"
        process = run_module("hlgen_jax.prepare", "--config", config, "--output", output, *source)
        yield Row(
            f"`prepare` for `{config}`, {sum(word_counts):,} words",
            "words/s",
            sum(word_counts) / process.seconds,
            sum(word_counts[:3000]) / baseline_seconds,
            f"{process.gigabytes:.1f} GB. spaCy's sentencizer on one core",
        )


def benchmark_scoring(work_directory: Path, data: Path | None) -> Iterator[Row]:
    """Score each article's first eight words, through Python and then the `evaluate` command."""
    from rouge_score.rouge_scorer import RougeScorer

    articles = read_corpus(data, 10_000)
    predictions = [" ".join(article.text.split()[:8]) for article in articles]
    references = [article.headline for article in articles]
    seconds = measure_seconds(
        lambda: compute_rouge(predictions, [[reference] for reference in references])
    )
    baseline_seconds = measure_seconds(
        lambda: list(map(RougeScorer(METRICS, use_stemmer=True).score, references, predictions))
    )
    yield Row(
        "ROUGE, `full`",
        "pairs/s",
        len(articles) / seconds,
        len(articles) / baseline_seconds,
        "rouge-score",
    )
    for count in (1, len(articles)):
        predictions_path = work_directory / "predictions.txt"
        predictions_path.write_text("\n".join(predictions[:count]) + "\n")
        references_path = write_articles(work_directory / "references.jsonl", articles[:count])
        process = run_module(
            "hlgen_jax.evaluate", "--predictions", predictions_path, "--references", references_path
        )
        details = f"{process.gigabytes:.1f} GB"
        yield Row(f"`evaluate`, {count:,} from the shell", "s", process.seconds, details=details)
