import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hlgen_jax import Article, UserError
from hlgen_jax.config import TextConfig, load_config
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.readers.splits import open_corpus
from hlgen_jax.data.text.amr import cache
from hlgen_jax.data.text.amr.parsers import find_trees, get_sentence_to_parse
from hlgen_jax.data.text.amr.trees import MISSING_WARNING
from tests.tiny import prepare_corpus, write_articles

AMRLIB = TextConfig(amr_parser="amrlib")


@pytest.fixture
def amrlib(tmp_path, monkeypatch):
    """A fake amrlib model that records its batches, and is interrupted after `stop_after`."""
    model = SimpleNamespace(batches=[], stop_after=None)

    def parse_sents(sentences):
        if len(model.batches) == model.stop_after:
            raise KeyboardInterrupt
        model.batches.append(sentences)
        return [
            None if "!" in text else f"# ::snt {text}\n(x / {text.split()[0]})"
            for text in sentences
        ]

    model.parse_sents = parse_sents
    monkeypatch.setitem(sys.modules, "amrlib", SimpleNamespace(load_stog_model=lambda _: model))
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "amrlib_meta.json").write_text(f'"{tmp_path.name}"')
    monkeypatch.setenv("HLGEN_AMRLIB_MODEL", str(tmp_path / "model"))
    return model


def test_a_supplied_graph_is_not_parsed_and_a_failed_parse_affects_one_record(amrlib):
    articles = [Article("Oil rose."), Article("Gas fell.", amr="(s / supplied)"), Article("Fire!")]
    parsed, supplied, failed = find_trees(articles, AMRLIB)
    assert (parsed.concepts, supplied.concepts, failed.warning) == (
        ["Oil"],
        ["supplied"],
        MISSING_WARNING,
    )
    assert parsed.source.startswith("amrlib")
    assert amrlib.batches == [["Oil rose.", "Fire!"]]


def test_the_opening_is_parsed_before_masking():
    lead = "Acme Corp. said on May 5 that it would cut 120 jobs."
    assert get_sentence_to_parse(f"{lead} Shares fell.") == lead
    assert get_sentence_to_parse("UNK cut ### jobs -lrb- ap -rrb- .") == "Unk cut 111 jobs ( ap ) ."


def test_an_interrupted_prepare_parses_each_needed_sentence_once(amrlib, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "BATCH_SIZE", 8)
    articles = [replace(article, amr=None) for article in sample_articles(120)]
    corpus = open_corpus(write_articles(tmp_path / "news.jsonl", articles))
    config = load_config("abs_amr", ["text.amr_parser=amrlib", "data.amr_pairs=30"])
    amrlib.stop_after = 2
    with pytest.raises(KeyboardInterrupt):
        prepare_corpus(corpus, config, tmp_path / "records")
    amrlib.stop_after = None
    manifest = prepare_corpus(corpus, config, tmp_path / "records").manifest
    parsed = [sentence for batch in amrlib.batches for sentence in batch]
    expected_count = 30 + manifest.counts["valid"] + manifest.counts["test"]
    assert len(parsed) == len(set(parsed)) == expected_count
    assert manifest.counts["train"] > 30
    assert max(map(len, amrlib.batches)) == 8

    (tmp_path / "model" / "weights").write_text("another model")
    with pytest.raises(UserError, match="holds something else"):
        prepare_corpus(corpus, config, tmp_path / "records")


def test_a_missing_parser_error_has_install_instructions(monkeypatch):
    monkeypatch.setenv("HLGEN_SPACY_MODEL", "not-installed")
    monkeypatch.delenv("HLGEN_AMRLIB_MODEL", raising=False)
    with pytest.raises(UserError, match="spacy download en_core_web_sm"):
        find_trees([Article("Oil rose.")], TextConfig())
    with pytest.raises(UserError, match="HLGEN_AMRLIB_MODEL"):
        find_trees([Article("Oil rose.")], AMRLIB)
    assert (
        find_trees([Article("Oil rose.")], TextConfig(amr_parser="none"))[0].warning
        == MISSING_WARNING
    )
