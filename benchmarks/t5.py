"""Times fine-tuning and decoding flan-t5-small, against transformers and CTranslate2."""

import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from benchmarks.ceiling import count_t5_operations, describe_utilization, measure_ceilings
from benchmarks.decoding import time_python_decoding
from benchmarks.measure import Row, time_fastest_variant
from benchmarks.training import time_train_command
from benchmarks.workload import read_corpus, write_articles
from hlgen_jax import Article
from hlgen_jax.config import Experiment, load_config
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.vocabulary import END
from hlgen_jax.storage.runs import Run

_BASELINE_STEPS = 12
_BASELINE_BATCH_SIZE = 32


def write_inputs(
    path: Path, articles: Sequence[Article], config: Experiment, batch_size: int
) -> Path:
    """Write the token ids that hlgen_jax reads, in T5's original numbering."""
    featurizer = config.build_featurizer()
    vocabularies = config.model.add_pretrained_vocabularies({})
    columns = featurizer.extract_features(
        [analyse_text(article.text, config.text) for article in articles]
    )
    columns["headline"] = pa.array([article.headline for article in articles])
    records = featurizer.encode_tokens(pa.record_batch(columns), vocabularies)
    ids = vocabularies["t5"].original_ids
    inputs = {
        "leads": [[ids[i] for i in row] for row in records["lead"].to_pylist()],
        "targets": [[ids[i] for i in (*row, END)] for row in records["target"].to_pylist()],
        "batch": batch_size,
        "max_tokens": config.decode.max_tokens,
        "length_penalty": config.decode.length_penalty,
    }
    path.write_text(json.dumps(inputs))
    return path


def _time_baseline(task: str, inputs: Path, engine: str, *precisions: str) -> tuple[float, str]:
    """Return the baseline's speed at the fastest of `precisions`, and a description."""
    variants = [
        (task, inputs, "--engine", engine, "--precision", precision) for precision in precisions
    ]
    speed, details = time_fastest_variant("benchmarks.t5_baseline", *variants)
    return speed, f"{engine} in {' or '.join(precisions)}: {details}"


def benchmark_fine_tuning(work_directory: Path, data: Path | None, steps: int) -> Iterator[Row]:
    """Report the throughput that the `train` command logs, which includes batching."""
    config = load_config("t5")
    batch_size = config.train.batch_size
    inputs = write_inputs(
        work_directory / "t5.json",
        read_corpus(data, _BASELINE_STEPS * batch_size),
        config,
        batch_size,
    )
    baseline_speed, baseline_details = _time_baseline(
        "train", inputs, "transformers", *measure_ceilings()
    )
    speed, details = time_train_command(
        "t5", work_directory, steps, *(("--data", data) if data else ())
    )
    token_ids = json.loads(inputs.read_text())
    operations = count_t5_operations(
        *(statistics.mean(map(len, token_ids[k])) for k in ("leads", "targets"))
    )
    yield Row(
        "Fine-tune `t5`",
        "examples/s",
        speed,
        baseline_speed,
        f"{describe_utilization(operations, speed)}, {details}. {baseline_details}",
    )
    stock = (
        ("train", inputs, "--stock", "--precision", precision) for precision in measure_ceilings()
    )
    baseline_speed, baseline_details = time_fastest_variant("benchmarks.t5_baseline", *stock)
    baseline_details = (
        "transformers with its dropout and no frozen weights, which is more work: "
        f"{baseline_details}"
    )
    yield Row("Fine-tune `t5`", "examples/s", speed, baseline_speed, baseline_details)


def benchmark_decoding_baselines(
    work_directory: Path, data: Path | None, fast_model: str
) -> Iterator[Row]:
    """Time warm decoding at beam size 4, and `fast_model` against the fastest baseline.

    hlgen_jax goes from raw text to checked headlines, and the baselines from ids to ids.
    `fast_model` should be a `slgen_copy` run.
    """
    name = "google/flan-t5-small"
    config = Run.from_pretrained(name).config
    articles = read_corpus(data, 1000)
    source = write_articles(work_directory / "in.jsonl", articles)
    metrics, details = time_python_decoding(name, source)
    inputs = write_inputs(
        work_directory / "t5.json", articles[: metrics["count"]], config, _BASELINE_BATCH_SIZE
    )
    engines = (
        ("transformers", *measure_ceilings()),
        ("ctranslate2", "float32"),
        ("ctranslate2", "int8"),
    )
    baselines = [_time_baseline("decode", inputs, *engine) for engine in engines]
    for baseline_speed, baseline_details in baselines:
        yield Row(
            "Decode flan-t5-small",
            "headlines/s",
            metrics["examples_per_second"],
            baseline_speed,
            f"{details}. {baseline_details}",
        )
    baseline_speed, baseline_details = max(baselines)
    for precision in measure_ceilings():
        metrics, details = time_python_decoding(fast_model, source, precision)
        label = f"Decode `{Path(fast_model).name}` in {precision}"
        yield Row(
            label,
            "headlines/s",
            metrics["examples_per_second"],
            baseline_speed,
            f"{details}. A different model, flan-t5-small, {baseline_details}",
        )
