"""Runs the files and the commands of docs/tutorial.md, at tiny sizes."""

import re
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import jax
import numpy as np
import pytest

from hlgen_jax import HeadlineGenerator, UserError
from hlgen_jax.config import (
    FAMILIES,
    GRAPH_BUILDERS,
    LOSS_TERMS,
    Experiment,
    from_dict,
    load_config,
    load_extensions,
)
from hlgen_jax.core.documents import Document
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.records.fingerprints import hash_code, hash_featurizer_code
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.data.records.workers import WorkerPool
from hlgen_jax.layers.matching import MATCHERS
from hlgen_jax.models.base.params import initialise_params
from hlgen_jax.training.mesh import Devices
from hlgen_jax.training.phases import plan_phases
from tests.arrays import assert_close
from tests.serving.server_process import start_server
from tests.tiny import read_metrics

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text("utf-8")
SOURCES = dict(re.findall(r"`(\w+)\.py`:\n\n```python\n(.*?)```", PAGE, re.DOTALL))
(COMMANDS,) = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
TINY = "model.embedding_size=12", "model.hidden_size=20", "train.batch_size=16", "train.buckets=1"
TINY += "train.precision=float32", "train.learning_rate=0.01"
# One length and one batch size, so that all commands reuse one compiled search.
TINY += "text.max_tokens=128", "text.max_sentences=16", "decode.batch_size=1"
STORY = sample_articles(1, seed=5)[0].text


def unregister_extensions():
    """Leave the tables as a new process has them."""
    MATCHERS.pop("cosine", None)
    for table in (FAMILIES, GRAPH_BUILDERS, LOSS_TERMS):
        table.clear()


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("story.txt").write_text(STORY, "utf-8")
    for name, source in SOURCES.items():
        Path(f"{name}.py").write_text(source, "utf-8")
    yield
    unregister_extensions()


def test_the_examples_are_short():
    assert SOURCES["cosine"].count("\n") < 30
    assert SOURCES["attentive"].count("\n") < 100


@pytest.mark.parametrize("name", ["cosine", "sparse", "attentive"])
def test_an_extension_trains_resumes_decodes_compares_and_explains(hlgen, corpus, name):
    def run_command(arguments, *extra_arguments):
        unregister_extensions()
        outcome = hlgen(*arguments, *extra_arguments)
        assert outcome.status == 0, outcome.err
        return outcome

    lines = COMMANDS.replace("cosine", name).splitlines()
    train, resume, decode, compare, explain = (line.split()[1:] for line in lines)
    run_directory = Path("runs", name)
    run_command(train, "--data", corpus, "--set", *TINY)
    assert "Resuming from step 10" in run_command(resume, "--data", corpus, "--set", *TINY).err
    first, last = read_metrics(run_directory).values()
    assert last["loss"] < first["loss"]
    assert ("valid_loss_term" in last) == (name == "sparse")
    (record,) = run_command(decode).records
    assert re.search(rf"\n{name} +\d", run_command(compare, "--data", corpus).out)
    run_command(explain)
    assert record["headline"].split()[0] in Path(f"{name}.html").read_text("utf-8")

    # A copy of the file inside the run directory must not be executed.
    unregister_extensions()
    Path(run_directory, f"{name}.py").write_text(SOURCES[name], "utf-8")
    with pytest.raises(UserError, match=r"model\.\w+=\w+ is not defined.*--config FILE"):
        HeadlineGenerator.load(run_directory)
    load_extensions(f"{name}.py")
    LOSS_TERMS.clear()
    result, explanation = HeadlineGenerator.load(run_directory).explain(STORY)
    assert result.headline == record["headline"]
    if name == "attentive":
        with start_server(run_directory, "--config", "attentive.py") as (client, _):
            assert record["headline"] in client.post("/headlines", json={"text": STORY}).text
        assert_close(explanation.on_tokens.sum(1), np.ones(len(explanation.on_tokens)), 1e-4)
    elif name == "sparse":
        assert np.diag(explanation.edges, 1).min() >= 1
    else:
        assert 0.1 < last["edge_density"] < 0.9


def test_a_loss_term_adds_its_weighted_sum_over_the_unpadded_articles(corpus):
    LOSS_TERMS["constant"] = lambda encoded, batch, log_probs: 1 + 0 * log_probs[:, 0]
    LOSS_TERMS["scalar"] = lambda encoded, batch, log_probs: log_probs.sum()

    def compute_loss(name):
        settings = *TINY, f"train.loss_term={name}", "train.loss_weight=0.5"
        config = load_config("attentive.py", settings)
        (phase,) = plan_phases(config, load_records(corpus, config), Devices())
        batch = phase.batcher.pack_batch(phase.train_split, np.arange(3))
        microbatch = jax.tree.map(lambda x: x[0, 0], batch)

        def initialise_and_compute(microbatch):
            params = initialise_params(phase.step_functions.model, config, jax.random.key(0))
            return phase.step_functions._compute_loss(params, microbatch, None)

        return jax.jit(initialise_and_compute)(microbatch)

    loss, totals = compute_loss("constant")
    assert loss - totals["loss"][0] == pytest.approx(1.5, abs=1e-3)
    assert totals["loss_term"] == (3, 3)
    with pytest.raises(UserError, match="one value for each article"):
        compute_loss("scalar")
    with pytest.raises(UserError, match="loss_term=missing is not defined"):
        load_config("slgen", ["train.loss_term=missing"])


def test_worker_processes_run_a_graph_builder():
    featurizer, document = load_config("sparse.py").build_featurizer(), Document([["Up"]] * 3)
    with closing(WorkerPool(2)) as workers:
        results = list(workers.map(featurizer.extract_features, [([document],)] * 4))
    assert results[-1]["custom_neighbours_pairs"].to_pylist() == [[1, 5]]


@pytest.mark.parametrize(
    ("graph", "message"), [(np.ones(2), r"\(2, 2\), got \(2,\)"), (-np.ones((2, 2)), "negative")]
)
def test_an_invalid_graph_is_a_user_error(graph, message):
    GRAPH_BUILDERS["invalid"] = lambda document: graph
    featurizer = load_config("slgen", ["model.graph_builder=invalid"]).build_featurizer()
    with pytest.raises(UserError, match=message):
        featurizer.extract_features([Document([["Up"], ["Down"]])])


def test_editing_a_graph_builder_changes_the_records_cache_key():
    def hash_config(name):
        return hash_featurizer_code(load_config(name).build_featurizer())

    original_hash = hash_config("sparse.py")
    assert hash_config("sparse.py") == original_hash != hash_code() == hash_config("cosine.py")
    Path("sparse.py").write_text(SOURCES["sparse"].replace("k=1", "k=2"), "utf-8")
    assert hash_config("sparse.py") != original_hash


def test_an_installed_package_provides_a_family(tmp_path, monkeypatch):
    values = asdict(load_config("attentive.py"))
    unregister_extensions()
    site = tmp_path / "site"
    (site / "news_models-1.0.dist-info").mkdir(parents=True)
    (site / "news_models-1.0.dist-info/METADATA").write_text("Name: news-models\nVersion: 1.0\n")
    (site / "news_models-1.0.dist-info/entry_points.txt").write_text(
        "[hlgen_jax.families]\nattentive = news_models:AttentiveConfig\nbroken = news_models:Gone\n"
    )
    (site / "news_models.py").write_text(SOURCES["attentive"].partition("FAMILIES[")[0], "utf-8")
    monkeypatch.syspath_prepend(site)
    assert from_dict(Experiment, values).model.get_model_class().__module__ == "news_models"
    with pytest.raises(UserError, match=r"Cannot load model\.family=broken"):
        from_dict(Experiment, {"model": {"family": "broken"}})


@pytest.mark.parametrize("name", ["attentive.py", "attentive:AttentiveConfig", "attentive"])
def test_a_stored_name_is_never_imported(name, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match="is not defined"):
        from_dict(Experiment, {"model": {"family": name}})
    assert not FAMILIES


def test_a_family_needs_a_new_name():
    Path("attentive.py").write_text(SOURCES["attentive"].replace('"attentive"', '"abs"'), "utf-8")
    with pytest.raises(UserError, match="already names ABSConfig"):
        load_config("attentive.py")
