"""Rebuild the support checker's files, and print its cross-validated metrics."""

import gzip
import json
from pathlib import Path
from typing import Annotated

import typer

from checker_training.counting import count_corpus
from checker_training.examples import build_examples
from checker_training.fitting import Hyperparameters, encode_examples, fit_network
from checker_training.report import format_report
from hlgen_jax.checking.checker import COUNTS_PATH, NETWORK_PATH
from hlgen_jax.checking.words import WordAnalyser, tokenize_headline
from hlgen_jax.config import TextConfig
from hlgen_jax.data.text.sentences import analyse_text

LABELS_PATH = Path(__file__).with_name("labels.jsonl")
_TEXT_CONFIG = TextConfig(max_tokens=8192, max_sentences=1024, max_sentence_tokens=512)


def rebuild_checker(
    corpus_directory: Annotated[Path, typer.Argument(help="Has train.jsonl.gz, of Wikinews.")],
    output_directory: Path = NETWORK_PATH.parent,
    labels_path: Annotated[Path, typer.Option(exists=True, dir_okay=False)] = LABELS_PATH,
    example_article_count: Annotated[
        int, typer.Option(min=1, help="The leading articles that give examples, and no counts.")
    ] = 2000,
) -> None:
    """Write counts.npz and network.npz, and print the cross-validated metrics."""
    corpus_path = corpus_directory / "train.jsonl.gz"
    if not corpus_path.is_file():
        raise typer.BadParameter(f"{corpus_path} does not exist.")
    with gzip.open(corpus_path, "rt", encoding="utf-8") as file:
        records = list(map(json.loads, file))
    labels = list(map(json.loads, labels_path.read_text(encoding="utf-8").splitlines()))
    example_ids = {record["id"] for record in records[:example_article_count]}
    if missing_ids := {label["id"] for label in labels} - example_ids:
        raise typer.BadParameter(
            f"{len(missing_ids)} labelled articles, such as id {min(missing_ids)}, are not among "
            f"the first {example_article_count} of {corpus_path}."
        )
    if len(records) <= example_article_count:
        raise typer.BadParameter(f"{corpus_path} needs over {example_article_count} articles.")

    articles = [
        (record["id"], record["headline"], analyse_text(record["text"], _TEXT_CONFIG))
        for record in records
    ]
    _, headlines, documents = zip(*articles[example_article_count:], strict=True)
    counts = count_corpus(documents, list(map(tokenize_headline, headlines)))
    examples = list(build_examples(articles[:example_article_count], labels, WordAnalyser(counts)))
    network, fault_logits = fit_network(encode_examples(examples), Hyperparameters())
    output_directory.mkdir(parents=True, exist_ok=True)
    counts.save(output_directory / COUNTS_PATH.name)
    network.save(output_directory / NETWORK_PATH.name)
    print(format_report(examples, fault_logits, network))


if __name__ == "__main__":
    typer.run(rebuild_checker)
