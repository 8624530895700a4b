"""Times `decode`, `explain`, `compare` and the Python API for one model, at beam size 4."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.measure import Row, measure_seconds, run_module
from benchmarks.workload import read_corpus, write_articles
from hlgen_jax import HeadlineGenerator

# The `decode` command gets 10,000 articles, or as many thousands as the model decodes in this time.
_TARGET_SECONDS = 30


def time_python_decoding(model: str, source: Path, *precision: str) -> tuple[dict, str]:
    """Return the metrics of `benchmarks.generating`, and a summary for the table."""
    process = run_module("benchmarks.generating", model, source, *precision)
    metrics = json.loads(process.output)
    same = f"{sum(metrics['same'])} of {len(metrics['same'])} the same alone"
    return metrics, f"{metrics['count']:,} articles, {process.gigabytes:.1f} GB, {same}"


def _time_command(work: str, module: str, *arguments: object) -> Row:
    """Time a command with a cold compilation cache, and again with a warm one."""
    with tempfile.TemporaryDirectory() as cache:
        run = partial(run_module, f"hlgen_jax.{module}", env={"HLGEN_CACHE_DIR": cache})
        cold = run(*arguments)
        warm = run(*arguments)
    details = f"{cold.seconds:.1f} s the first time, {warm.gigabytes:.1f} GB"
    return Row(work, "s", warm.seconds, details=details)


def benchmark_decoding(
    work_directory: Path, corpora: dict[str, Path | None], model: str
) -> Iterator[Row]:
    """Time each corpus through Python, and the first through the commands too."""
    name = Path(model).name
    articles = read_corpus(next(iter(corpora.values())), 10_000)
    input_options = (
        "--model",
        model,
        "--input",
        write_articles(work_directory / "one.jsonl", articles[:1]),
    )
    yield _time_command(f"`{name}`: `decode`, one article", "decode", *input_options)
    report = "--output", work_directory / "report.html"
    yield _time_command(f"`{name}`: `explain`, one article", "explain", *input_options, *report)
    speeds = []
    for label, data in corpora.items():
        metrics, details = time_python_decoding(
            model, write_articles(work_directory / "in.jsonl", read_corpus(data, 1000))
        )
        yield Row(
            f"`{name}`: `generate`, one {label} article, warm",
            "ms",
            1000 * metrics["latency_seconds"],
        )
        yield Row(
            f"`{name}`: `generate`, {label} articles, warm",
            "headlines/s",
            metrics["examples_per_second"],
            details=details,
        )
        speeds.append(metrics["examples_per_second"])
    decoded_articles = articles[: 1000 * max(1, int(_TARGET_SECONDS * speeds[0] / 1000))]
    source = write_articles(work_directory / "in.jsonl", decoded_articles)
    process = run_module("hlgen_jax.decode", "--model", model, "--input", source)
    details = (
        f"{len(decoded_articles):,} articles in {process.seconds:.1f} s, {process.gigabytes:.1f} GB"
    )
    yield Row(
        f"`{name}`: `decode`, many",
        "headlines/s",
        len(decoded_articles) / process.seconds,
        details=details,
    )
    source = write_articles(work_directory / "in.jsonl", articles[:200])
    rows = "--model", model, "--model", "prefix"
    process = run_module("hlgen_jax.compare", "--data", source, "--split", "all", *rows)
    yield Row(
        f"`{name}`: `compare`, 200 articles",
        "s",
        process.seconds,
        details=f"{process.gigabytes:.1f} GB",
    )


def benchmark_lengths(data: Path | None, model: str) -> Iterator[Row]:
    """Time `generate` on articles of increasing length."""
    generator = HeadlineGenerator.load(model)
    articles = read_corpus(data, 16)
    for words in (200, 400, 800, 1600):
        texts = (" ".join(islice(cycle(article.text.split(" ")), words)) for article in articles)
        resized = [
            replace(article, text=text) for article, text in zip(articles, texts, strict=True)
        ]
        seconds = min(measure_seconds(partial(generator.generate, resized)) for _ in range(3))
        yield Row(
            f"`{Path(model).name}`: {words:,} words", "ms each", 1000 * seconds / len(resized)
        )
