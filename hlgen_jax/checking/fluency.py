"""Features that compare a headline's word sequences with those of a news corpus."""

from collections.abc import Sequence
from math import log, log1p

from hlgen_jax.checking.counts import CountTable
from hlgen_jax.checking.words import BOUNDARY, Word


def _get_tag_probability(first: str, second: str, tag: str, counts: CountTable) -> float:
    """Return P(`tag` | `first`, `second`) in headlines, smoothed with the bigram probability."""
    bigram = (counts[f"tags {second} {tag}"] + 0.2) / (counts[f"tag_context {second}"] + 8)
    trigram_count = counts[f"tags {first} {second} {tag}"]
    return (trigram_count + 10 * bigram) / (counts[f"tag_context {first} {second}"] + 10)


def _get_bigram_association(first: Word, second: Word, counts: CountTable) -> float:
    """Return the log ratio of the observed count of a bigram to its count under independence."""
    product = counts[f"word {first.text}"] * counts[f"word {second.text}"]
    expected_count = product / counts["total"]
    return log((counts[f"bigram {first.text} {second.text}"] + 1) / (expected_count + 1))


def _get_next_tag_association(word: Word, tag: str, counts: CountTable) -> float:
    """Return the log ratio of the observed count of `tag` after `word` to its expected count."""
    expected_count = counts[f"word {word.text}"] * counts[f"tag {tag}"] / counts["total"]
    return log((counts[f"next_tag {word.text} {tag}"] + 1) / (expected_count + 1))


def extract_fluency_features(
    words: Sequence[Word], previous: int, index: int, is_last: bool, counts: CountTable
) -> dict[str, float]:
    """Return the features of `words[previous + 1 : index + 1]`, and of the ending if `is_last`.

    `previous` is the index of the content word before `words[index]`, or -1.
    """
    word = words[index]
    padded = [*words, BOUNDARY, BOUNDARY]
    span = range(previous + 1, index + 1)
    tag_probabilities = [
        _get_tag_probability(padded[i - 2].tag, padded[i - 1].tag, padded[i].tag, counts)
        for i in span
    ]
    word_count = counts[f"word {word.text}"]
    headline_count = counts[f"headline_word {word.text}"]
    features = {
        f"tag={word.tag}": 1.0,
        f"previous_tag={padded[index - 1].tag}": 1.0,
        f"next_tag={padded[index + 1].tag}": 1.0,
        "tag_surprisal": -log(min(tag_probabilities)) / 2 - 1,
        "word_count": log1p(word_count) / 5 - 1,
        "headline_rate": log((headline_count + 0.5) / (0.03 * word_count + 0.5)) / 2,
        "verb_rate": word.verb_rate,
        "has_symbol": any(other.tag == "SYMBOL" for other in words[previous + 1 : index + 2]),
    }
    if pairs := [(words[i - 1], words[i]) for i in span if i]:
        bigrams = [_get_bigram_association(*pair, counts) for pair in pairs]
        next_tags = [
            _get_next_tag_association(first, second.tag, counts) for first, second in pairs
        ]
        features["bigram_min"] = min(bigrams) / 2
        features["bigram_max"] = max(bigrams) / 4
        features["next_tag_min"] = min(next_tags) / 2
    if previous >= 0:
        features["collocation"] = log1p(counts[f"pair {words[previous].lemma} {word.lemma}"]) / 3
    if is_last:
        end_probability = _get_tag_probability(
            padded[len(words) - 2].tag, words[-1].tag, "END", counts
        )
        phrase_end_rate = (counts[f"phrase_end {word.text}"] + 1) / (word_count + 2)
        end_rate = (counts[f"headline_end {word.text}"] + 0.5) / (headline_count + 3)
        features["last"] = 1
        features[f"last_tag={words[-1].tag}"] = 1
        features["end_surprisal"] = -log(end_probability) / 2 - 0.5
        features["end_phrase_rate"] = log(phrase_end_rate) + 0.7
        features["end_headline_rate"] = log(end_rate) / 2 + 0.7
        features["end_sentence_rate"] = _get_next_tag_association(word, "STOP", counts) / 2
        features["dangling"] = index < len(words) - 1 and words[-1].tag not in _FINAL_TAGS
        features["unpaired_quote"] = sum(other.text in '"()' for other in words) % 2
    return features


_FINAL_TAGS = ("PART", "STOP", "QUOTE", "PAREN", "PRON")
