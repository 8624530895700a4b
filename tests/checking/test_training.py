"""The script that rebuilds the checker, on a model-written corpus."""

import gzip
import json
from itertools import product

import numpy as np
import pytest
import typer
from scipy.sparse import csr_array
from scipy.special import logsumexp

from checker_training import __main__ as command
from checker_training.fitting import Hyperparameters, compute_gradients
from hlgen_jax.checking.counts import CountTable
from hlgen_jax.checking.network import SupportNetwork

TEAMS = ("Norway", "Brazil", "Ghana", "Japan", "Chile", "Wales", "Peru")


@pytest.fixture
def corpus_directory(tmp_path):
    articles, labels = [], []
    for winner, loser in product(TEAMS, TEAMS):
        article_id = f"{winner}-{loser}"
        good, wrong = f"{winner} defeats {loser}", f"{winner} defeats rivals after"
        text = f"On Sunday {winner} defeated {loser} in the final. They hope to defeat others."
        articles.append({"id": article_id, "headline": good, "text": text})
        for rank, (headline, label) in enumerate([(wrong, "broken"), (good, "good")]):
            record = {"id": article_id, "headline": headline, "generator": "writer"}
            labels.append(record | {"score": -0.5, "rank": rank, "label": label})
    with gzip.open(tmp_path / "train.jsonl.gz", "wt") as file:
        file.write("\n".join(map(json.dumps, articles)))
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, labels[:60])))
    return tmp_path


def test_a_rebuild_is_deterministic_and_learns_the_labels(corpus_directory, monkeypatch, capsys):
    monkeypatch.setattr(command, "Hyperparameters", lambda: Hyperparameters(step_count=20))
    first, second = corpus_directory / "first", corpus_directory / "second"
    for directory in (first, second):
        command.rebuild_checker(corpus_directory, directory, corpus_directory / "labels.jsonl", 35)
    assert "| writer | 60 | 1.00 |" in capsys.readouterr().out
    assert CountTable.load(first / "counts.npz")["bigram on sunday"] == 14
    networks = [SupportNetwork.load(directory / "network.npz") for directory in (first, second)]
    np.testing.assert_equal(networks[0].params, networks[1].params)


def test_a_rebuild_rejects_labels_of_counted_articles(corpus_directory):
    with pytest.raises(typer.BadParameter, match="not among the first 10"):
        command.rebuild_checker(
            corpus_directory, corpus_directory, corpus_directory / "labels.jsonl", 10
        )


def test_gradients_match_finite_differences():
    normal = np.random.default_rng(0).normal
    shapes = {"hidden_kernel": (4, 6), "hidden_bias": 6, "output_kernel": (2, 3)}
    shapes |= {"linear_kernel": (4, 2), "nuisance_weights": (3, 2)}
    params = {name: normal(size=shape) for name, shape in shapes.items()}
    inputs, nuisance, is_wrong = normal(size=(5, 4)), normal(size=(2, 3)), np.array([1.0, 0.0])

    def compute_loss(params):
        hidden = np.maximum(inputs @ params["hidden_kernel"] + params["hidden_bias"], 0)
        words = (hidden.reshape(5, 2, 3) * params["output_kernel"]).sum(-1)
        words += inputs @ params["linear_kernel"]
        logits = np.stack([logsumexp(words[:2], 0), logsumexp(words[2:], 0)])
        logits += nuisance @ params["nuisance_weights"]
        return (np.logaddexp(0, logits) - is_wrong[:, None] * logits).mean(0).sum()

    gradients = compute_gradients(params, csr_array(inputs), np.array([2, 3]), nuisance, is_wrong)
    for name, value in params.items():
        step = 1e-7 * normal(size=value.shape)
        expected = compute_loss(params | {name: value + step}) - compute_loss(params)
        assert (gradients[name] * step).sum() == pytest.approx(expected, rel=1e-3)
