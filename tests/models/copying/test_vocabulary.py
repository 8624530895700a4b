from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hlgen_jax.config import CopyConfig, Experiment, TextConfig
from hlgen_jax.data.readers.sample import sample_articles
from hlgen_jax.data.records.featurizer import read_row
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.tokens import normalise_text, tokenize
from hlgen_jax.data.text.vocabulary import UNK, Vocabulary
from hlgen_jax.data.text.vocabulary_files import load_vocabularies, save_vocabularies
from hlgen_jax.models.copying.vocabulary import SubwordVocabulary

WORD_COUNTS = Counter(token for article in sample_articles(50) for token in tokenize(article.text))
VOCABULARY = SubwordVocabulary.learn(WORD_COUNTS | {"Łódź": 1}, {}, 8000)


def test_a_small_corpus_gets_few_tokens_whatever_its_word_order():
    assert 300 < len(VOCABULARY) < 3000
    assert (
        SubwordVocabulary.learn(dict(reversed((WORD_COUNTS | {"Łódź": 1}).items())), {}, 8000).model
        == VOCABULARY.model
    )


def test_number_symbols_are_single_tokens_even_if_unseen():
    assert [len(VOCABULARY.split(mark)) for mark in "%€&"] == [1, 1, 1]


def test_the_alphabet_may_exceed_the_vocabulary_size():
    vocabulary = SubwordVocabulary.learn(
        {chr(0x4E00 + number): 5 for number in range(500)}, {}, 400
    )
    assert vocabulary.decode_words(vocabulary.split(chr(0x4E00 + 499))) == [chr(0x4E00 + 499)]


@given(st.text() | st.just("Łódź ZYXCORP's 4.2% İzmir ▁ <unk>"))
def test_any_word_round_trips_in_lower_case_and_only_its_last_token_ends_it(text):
    entries = VOCABULARY.list_entries()
    for word in tokenize(normalise_text(text)):
        ids = VOCABULARY.split(word)
        assert [entries[index].ends_word for index in ids] == [False] * (len(ids) - 1) + [True]
        if ids != (UNK,):
            assert VOCABULARY.decode_words(ids) == [word.lower()]
            assert sum(len(entries[index].text) for index in ids) == len(word.lower())


@pytest.mark.parametrize(
    "text", ["Zyxcorp buys Qelmo today. " * 50, "Go.\n\n" * 50, "x" * 900 + " ends here"]
)
def test_the_lead_has_complete_words_within_the_limits(text):
    config = TextConfig(pieces=8000, max_pieces=64, max_sentence_tokens=16)
    featurizer = Experiment(CopyConfig(), config).build_featurizer()
    columns = featurizer.extract_features([analyse_text(text, config)]) | {
        "target": featurizer.extract_targets(['Firm "buys" (maker)'])
    }
    records = featurizer.encode_tokens(
        pa.record_batch(columns),
        {"pieces": VOCABULARY, "source": Vocabulary(["firm", "buys", "maker"])},
    )
    row = read_row(records, 0)
    assert 0 < len(row["pieces"]) == row["piece_lengths"].sum() <= records["size"][0].as_py() <= 64
    assert row["piece_lengths"].max() <= 16 and len(row["piece_lengths"]) <= 8
    assert VOCABULARY.list_entries()[row["pieces"][-1]].ends_word
    assert VOCABULARY.decode_words(row["target"].tolist()) == ["firm", "buys", "maker"]


@pytest.mark.parametrize(
    "content", [b"", b"not a model", SubwordVocabulary.learn({"oil": 1}, {}, 400).model], ids=len
)
def test_a_corrupt_or_different_model_is_rejected(tmp_path, content):
    save_vocabularies({"pieces": VOCABULARY}, tmp_path)
    assert load_vocabularies(tmp_path)["pieces"].split("Łódź") == VOCABULARY.split("łódź")
    (tmp_path / "pieces.model").write_bytes(content)
    with pytest.raises(ValueError, match="pieces"):
        load_vocabularies(tmp_path)
