"""Tiny models and corpora for the tests."""

import json
import sys

from hlgen_jax.config import load_config
from hlgen_jax.config.loading import list_shipped_configs
from hlgen_jax.core.documents import Article
from hlgen_jax.data.records.preparation import Preparation
from tests.tiny_t5 import tiny_t5

_COMMON_SETTINGS = (
    "train.batch_size=16",
    "train.buckets=1",
    "train.precision=float32",
)
_SIZES = "model.embedding_size=12", "model.hidden_size=20"
_FAMILY_SETTINGS = {
    "slgen": ("model.position_size=5", "train.learning_rate=0.01"),
    "hierarchical": ("train.learning_rate=0.01",),
    "gnn": ("model.graph_size=6", "model.graph_steps=2", "train.learning_rate=0.01"),
    "copy": ("text.pieces=700", "train.learning_rate=0.01"),
    "abs": ("model.node_size=7", "model.edge_size=3", "text.min_count=2"),
}
# A text of ten words or fewer is returned as its headline, so this one is longer.
SENTENCE = "A fire closed the main bridge in Jorvane for most of Monday morning."
TRAINED_SETTINGS = "train.epochs=40", "train.validate_every=100"
COPIER_SETTINGS = "train.epochs=5", "train.validate_every=400"
TWO_PHASE_SETTINGS = "train.epochs=6", "train.patience=9", "train.max_embedding_norm=0.3"


def get_tiny_settings(name):
    if (family := load_config(name).model.family) == "t5":
        t5_settings = "model.structure_size=6", "model.frozen=nothing", "train.learning_rate=0.01"
        return [*_COMMON_SETTINGS, f"model.name={tiny_t5()}", "text.max_pieces=32", *t5_settings]
    return [*_SIZES, *_COMMON_SETTINGS, *_FAMILY_SETTINGS[family]]


def list_family_configs(*families):
    return [name for name in list_shipped_configs() if load_config(name).model.family in families]


def load_tiny_config(name="slgen", *settings):
    return load_config(name, [*get_tiny_settings(name), *settings])


def get_train_arguments(data, directory, *settings, config="slgen"):
    return [
        "train",
        "--config",
        config,
        "--data",
        data,
        "--workdir",
        directory,
        "--set",
        *get_tiny_settings(config),
        *settings,
    ]


def prepare_corpus(corpus, config, output, **options):
    return Preparation(corpus, config, output).finish(**options)


def build_command(arguments, before=""):
    program = f"{before}\nfrom hlgen_jax.__main__ import main\nmain()"
    return [sys.executable, "-c", program, *map(str, arguments)]


def write_articles(path, articles):
    records = (
        {"id": article.id, "headline": article.headline, "text": article.text}
        | ({} if article.amr is None else {"amr": article.amr})
        for article in articles
    )
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def make_article(index, headline=None, words=25):
    """Return an article whose opening is unique to `index`."""
    text = " ".join([f"Report{index}", *(f"word{i % 9}" for i in range(words - 1))]) + "."
    return Article(text, f"News item {index}" if headline is None else headline, str(index))


def read_metrics(directory):
    lines = map(json.loads, (directory / "metrics.jsonl").read_text().split("\n")[:-1])
    return {line["step"]: line for line in lines}
