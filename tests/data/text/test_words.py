import unicodedata

import pytest

from hlgen_jax import UserError
from hlgen_jax.config import TextConfig
from hlgen_jax.data.text.discourse import has_marker
from hlgen_jax.data.text.entities import find_capitalised_spans, find_spacy_entities
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.tokens import normalise_text, tokenize
from hlgen_jax.data.text.vocabulary import SPECIALS, UNK, Vocabulary


def tokenize_raw_text(text):
    return tokenize(normalise_text(text))


@pytest.mark.parametrize("word", ["Łódź", "Erdoğan", "Москва", "AT&T", "3/4", "O'Brien", "FUNK"])
def test_a_word_round_trips_through_the_tokenizer_and_vocabulary(word):
    assert tokenize_raw_text(f"In {unicodedata.normalize('NFD', word)}, rain") == [
        "In",
        word,
        ",",
        "rain",
    ]
    vocabulary = Vocabulary.build({word: 1, "rain": 9}, 8000, {})
    assert vocabulary.tokens[vocabulary.encode([word.upper()])[0]] == word


def test_typography_and_escapes_are_normalised():
    assert tokenize_raw_text("\ufeff“Lee’s\u00a0co\u00adop” -LRB- ok -rrb-") == tokenize_raw_text(
        '"Lee\'s coop" ( ok )'
    )


def test_there_is_one_unknown_token():
    vocabulary = Vocabulary.build(
        dict.fromkeys(tokenize_raw_text("<unk> wins UNK vote"), 1), 10, {}
    )
    assert vocabulary.tokens == [*SPECIALS, "vote", "wins"]
    assert vocabulary.encode(tokenize_raw_text("<unk> UNK <UNK> unseen")) == [UNK] * 4
    assert min(vocabulary.encode(tokenize_raw_text("</s> <pad> <s>"))) == UNK


def test_vocabulary_keeps_the_most_frequent_words_in_their_prose_spelling():
    counts = {"Japan": 1, "japan": 2, "Wins": 2, "rare": 1}
    vocabulary = Vocabulary.build(
        counts, 2, article_counts={"Japan": 5, "japan": 1, "wins": 2, "Wins": 3}
    )
    assert vocabulary.tokens[len(SPECIALS) :] == ["Japan", "wins"]


def test_capitalised_spans():
    text = "The Bank of Corvale hired Mara Quillan. Shares rose. Mara Quillan sold shares. ALL OK."
    assert find_capitalised_spans(analyse_text(text, TextConfig())) == [
        (0, 1, 2, "Bank"),
        (0, 3, 4, "Corvale"),
        (0, 5, 7, "Mara Quillan"),
        (2, 0, 2, "Mara Quillan"),
    ]


def test_the_named_spacy_model_is_loaded_with_no_fallback(tmp_path, monkeypatch):
    document = analyse_text("Rain hit old town. It stopped.", TextConfig())
    monkeypatch.setenv("HLGEN_SPACY_MODEL", str(tmp_path / "model"))
    with pytest.raises(UserError, match="spacy download"):
        find_spacy_entities(document)
    pipeline = pytest.importorskip("spacy").blank("en")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "LOC", "pattern": "old town"}])
    pipeline.to_disk(tmp_path / "model")
    assert find_spacy_entities(document) == ((0, 2, 4, "old town"),)


def test_markers_match_at_the_sentence_start_or_between_commas():
    marked = ['"But we won."', "As a result, it fell.", "Lee, however, left."]
    unmarked = ["Butter fell.", "Lee left instead of Moss.", "Oil, and gas, rose."]
    assert [has_marker(tokenize_raw_text(text)) for text in marked + unmarked] == [True] * 3 + [
        False
    ] * 3
