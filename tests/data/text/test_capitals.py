import pytest

from hlgen_jax.data.text.capitals import Truecaser
from hlgen_jax.data.text.vocabulary import SPECIALS, Vocabulary

WORDS = "the mill bank steel river sell cut jobs new states united led Japan York NATO eBay"
TRUECASER = Truecaser({"source": Vocabulary([*SPECIALS, *WORDS.split()])})


@pytest.mark.parametrize(
    "sentence",
    [
        "The mill said it will cut 40 jobs in Japan.",
        "O'Dowd's bank won't sell River Steel Corp to eBay for 40 mln dlrs.",
        '"NATO-led jobs are in New York," Mr. McVane said on May 3rd.',
        "The US and the United States of Qualdimo are quarrelling with the BBC.",
        "Vrexcorp may sell the U.S. mill.",
    ],
)
def test_a_sentence_in_capitals_gets_its_ordinary_case(sentence):
    assert TRUECASER.recase_sentences([sentence.upper()]) == [sentence]
    assert TRUECASER.recase_sentences([sentence]) == [sentence]


def test_ordinary_sentences_decide_a_spelling_and_labels_stay():
    sentences = ["THE MILL WILL SELL TO BIOVEX", "NYSE LIST", "It was bought by bioVex."]
    assert TRUECASER.recase_sentences(sentences) == ["The mill will sell to bioVex", *sentences[1:]]


def test_a_model_that_was_trained_on_capitals_reads_them_unchanged():
    truecaser = Truecaser({"source": Vocabulary([*SPECIALS, *WORDS.upper().split()])})
    assert truecaser.recase_sentences(["THE MILL WILL CUT JOBS"]) == ["THE MILL WILL CUT JOBS"]
