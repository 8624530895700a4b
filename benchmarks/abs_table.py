"""Table 1 of Takase et al. 2016, with tuning and a control. Run it again to resume.

    python -m benchmarks.abs_table DATA OUTPUT [--duc DUC2003 DUC2004]

Each model is trained at its config's learning rate times each of --factors. For DATA's test split,
the rate with the lowest validation loss is scored. For DUC-2004, the rate and the minimum length
are chosen on DUC-2003.

A control that the paper lacks gives the AMR encoder the sentence's words with no structure. It
separates the effect of the graph from the effect of a second encoder.
"""

import argparse
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from benchmarks.measure import run_module
from hlgen_jax import Article, HeadlineGenerator
from hlgen_jax.comparison.scores import compare_outputs
from hlgen_jax.comparison.systems import SystemOutput
from hlgen_jax.config import load_config
from hlgen_jax.core.files import write_atomically
from hlgen_jax.data.readers.sources import list_files, read_files
from hlgen_jax.data.records.store import Records
from hlgen_jax.data.text.amr.rules.graph import quote_constant
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.tokens import is_word
from hlgen_jax.evaluation.rouge import score_items
from hlgen_jax.reports.comparison import render_comparison

DISPLAY_NAMES = {
    "abs": "ABS",
    "abs_amr": "ABS+AMR",
    "abs_amr_no_attention": "ABS+AMR(w/o attn)",
    "control": "ABS+words (control)",
}
TEXT_CONFIG = load_config("abs").text
DUC_LENGTHS = (10, 12, 14)


def read_valid_loss(run: Path) -> float:
    return json.loads((run / "summary.json").read_text())["best"]["valid_loss"]


def attach_flat_graph(article: Article) -> Article:
    """Return `article` with a graph in which each word of its opening is a child of the root."""
    sentences = analyse_text(article.text, TEXT_CONFIG).sentences
    words = "".join(
        f" :word {quote_constant(word)}"
        for sentence in sentences
        for word in sentence
        if is_word(word)
    )
    return replace(article, amr=f"(s / sentence{words})", prepared={})


def write_control_data(output: Path) -> Path:
    for split in ("train", "valid"):
        path = output / "control-data" / f"{split}.jsonl"
        if path.exists():
            continue
        articles = Records(output / "records").open_split(split).iterate_articles()
        with write_atomically(path) as temporary_path, temporary_path.open("w") as file:
            for article in map(attach_flat_graph, articles):
                record = {"headline": article.headline, "text": article.text, "amr": article.amr}
                print(json.dumps(record), file=file)
    return output / "control-data"


def sweep_learning_rates(
    name: str, factors: Sequence[float], output: Path, base: Path | None, *overrides: str
) -> list[Path]:
    """Train a run for each learning rate, and return the runs in order of validation loss."""
    config = "abs_amr" if name == "control" else name
    data = write_control_data(output) if name == "control" else output / "records"
    settings = load_config(config).train
    rates = [factor * (settings.amr_learning_rate or settings.learning_rate) for factor in factors]
    runs = [output / f"{name}-{rate:g}" for rate in rates]
    for rate, run in zip(rates, runs, strict=True):
        if not (run / "summary.json").exists():
            options = "--config", config, "--data", data, "--workdir", run
            setting = f"train.{'amr_' if base else ''}learning_rate={rate}"
            init_options = ("--init-from", base) if base else ()
            run_module("hlgen_jax.train", *options, *init_options, "--set", setting, *overrides)
        print(f"{run.name}: validation loss {read_valid_loss(run):.4f}", flush=True)
    return sorted(runs, key=read_valid_loss)


def generate_headlines(
    run: Path, name: str, articles: Sequence[Article], **options: int
) -> list[str]:
    cache_path = run.with_name("-".join([run.name, name, *map(str, options.values())]) + ".json")
    if not cache_path.exists():
        if run.name.startswith("control"):
            articles = list(map(attach_flat_graph, articles))
        results = HeadlineGenerator.load(run).generate(articles, fact_check=False, **options)
        with write_atomically(cache_path) as temporary_path:
            temporary_path.write_text(json.dumps([result.headline or "" for result in results]))
    return json.loads(cache_path.read_text())


def list_references(articles: Sequence[Article]) -> list[list[str]]:
    return [[article.headline, *article.references] for article in articles]


def print_table(articles: Sequence[Article], systems: dict[str, list[str]], protocol: str) -> None:
    """Print `compare`'s table against ABS, and one of ABS+AMR against its control."""
    systems = {"PREFIX": [" ".join(article.text.split()) for article in articles]} | systems
    for names in (["ABS", *systems], [DISPLAY_NAMES["control"], DISPLAY_NAMES["abs_amr"]]):
        rows = {
            name: [SystemOutput(name, headlines)]
            for name, headlines in systems.items()
            if name in names
        }
        comparison = compare_outputs(articles, rows, protocol, against=names[0])
        print("", render_comparison(comparison, "markdown", "rouge1.recall"), sep="\n")


def score_duc(runs: dict[str, list[Path]], development: Path, test: Path) -> None:
    dev, articles = (list(read_files(list_files(directory))) for directory in (development, test))

    def compute_recall(choice: tuple[Path, int]) -> float:
        predictions = generate_headlines(choice[0], "duc-dev", dev, min_words=choice[1])
        return score_items(predictions, list_references(dev), "duc")[:, 0, 0].mean()

    systems = {}
    for config, config_runs in runs.items():
        run, length = max(
            ((run, length) for run in config_runs for length in DUC_LENGTHS), key=compute_recall
        )
        print(f"For DUC: {run.name} with --min-words {length}", flush=True)
        systems[DISPLAY_NAMES[config]] = generate_headlines(
            run, "duc-test", articles, min_words=length
        )
    print_table(articles, systems, "duc")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--duc", type=Path, nargs=2, metavar=("DUC2003", "DUC2004"))
    parser.add_argument("--factors", type=float, nargs="+", default=(0.5, 1, 2))
    parser.add_argument("--amr-epochs", type=int, default=load_config("abs_amr").train.epochs)
    parser.add_argument("--jobs", type=int, default=1, help="AMR encoders to train at once")
    args = parser.parse_args()
    records = args.output / "records"
    options = "--config", "abs_amr", "--data", args.data, "--output", records, "--keep-outdated"
    run_module("hlgen_jax.prepare", *options)
    runs = {"abs": sweep_learning_rates("abs", args.factors, args.output, None)}

    def train_encoder(name: str) -> list[Path]:
        return sweep_learning_rates(
            name, args.factors, args.output, runs["abs"][0], f"train.epochs={args.amr_epochs}"
        )

    with ThreadPoolExecutor(args.jobs) as pool:
        encoder_names = list(DISPLAY_NAMES)[1:]
        runs |= zip(encoder_names, pool.map(train_encoder, encoder_names), strict=True)
    test = list(Records(records).open_split("test").iterate_articles(features=True))
    systems = {
        DISPLAY_NAMES[config]: generate_headlines(config_runs[0], "test", test, max_words=8)
        for config, config_runs in runs.items()
    }
    print_table(test, systems, "gigaword")
    if args.duc:
        score_duc(runs, *args.duc)


if __name__ == "__main__":
    main()
