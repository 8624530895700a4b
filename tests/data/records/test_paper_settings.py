"""The preprocessing, the training filter and the sampled test set of Takase et al. 2016."""

from dataclasses import replace
from itertools import chain

from hlgen_jax import Article
from hlgen_jax.config import load_config
from hlgen_jax.data.readers.splits import open_corpus
from hlgen_jax.data.text.sentences import analyse_text
from hlgen_jax.data.text.vocabulary import UNK
from tests.tiny import prepare_corpus, write_articles


def make_article(number, headline="Mills close in town", word_count=12):
    name = "".join(chr(ord("a") + int(digit)) for digit in str(number))
    text = f"Mills of {name}ville cut 120 jobs" + " again" * (word_count - 7) + ". Then more."
    return Article(text, headline, number, amr="(c / cut-02 :ARG1 (j / job :quant 120))")


def prepare_splits(directory, *settings, config="abs", **splits):
    (directory / "raw").mkdir(parents=True)
    for name, articles in (
        {"train": map(make_article, range(9)), "valid": [make_article(99)]} | splits
    ).items():
        write_articles(directory / "raw" / f"{name}.jsonl", articles)
    return prepare_corpus(
        open_corpus(directory / "raw"), load_config(config, settings), directory / "records"
    )


def list_ids(records, split):
    return [article.id for article in records.open_split(split).iterate_articles()]


def test_digits_are_masked_rare_words_are_unknown_and_senses_are_kept(tmp_path):
    records = prepare_splits(tmp_path, config="abs_amr", test=[make_article(50, "<unk> UNK CLOSE")])
    row = records.open_split("test").get_row(0)
    vocabularies = records.vocabularies
    assert [vocabularies["source"].tokens[token_id].lower() for token_id in row["words"]][:6] == (
        ["mills", "of", "<unk>", "cut", "###", "jobs"]
    )
    assert len(row["words"]) == 12
    assert [vocabularies["concept"].tokens[token_id] for token_id in row["concepts"]] == [
        "cut-02",
        "job",
        "###",
    ]
    assert row["target"].tolist() == [UNK, UNK, *vocabularies["headline"].encode(["close"])]


def test_raw_and_tokenised_text_give_the_same_tokens():
    raw = "Acme Corp. (Mass.) won't pay \"$4.50\" to U.S.-led banks, it's said. Shares fell."
    tokenized = (
        "acme corp. -lrb- mass . -rrb- wo n't pay `` $ 4.50 '' to u.s.-led banks , it 's said . x"
    )
    config = load_config("abs").text

    def list_tokens(text):
        return [token.lower() for token in chain(*analyse_text(text, config).sentences)]

    assert list_tokens(raw) == list_tokens(tokenized)


def test_the_filter_skips_the_test_set(tmp_path):
    rejected = [
        make_article(20, word_count=100),
        make_article(21, "Mills close today"),
        make_article(22, "UPDATE 2 - Mills close in town"),
        make_article(23, "Will mills close in town?"),
        make_article(24, "Firm cut the post"),
        replace(make_article(25), text="Mills cut jobs."),
    ]
    kept = [
        *map(make_article, range(9)),
        make_article(26, word_count=99),
        make_article(27, "Mills close in Japan"),
    ]
    records = prepare_splits(tmp_path / "a", train=[*kept, *rejected])
    assert list_ids(records, "train") == [article.id for article in kept]
    assert records.manifest.report["dropped"]["train"] == {
        "length outside the paper filter": 3,
        "wire jargon or a question": 2,
        "no shared word": 1,
    }
    test = [
        *rejected,
        rejected[1],
        make_article(28, "## ."),
        replace(make_article(29), text="UNK ."),
    ]
    assert list_ids(prepare_splits(tmp_path / "b", test=test), "test") == [
        article.id for article in test
    ]


def test_stories_with_the_same_opening_do_not_leak(tmp_path):
    update = replace(make_article(3), text=make_article(3).text + " A later version. " * 30)
    assert 3 not in list_ids(prepare_splits(tmp_path, test=[update]), "train")


def test_the_test_sample_is_seeded(tmp_path):
    def sample_test_ids(name, seed):
        settings = "data.test_sample=10", f"data.split_seed={seed}"
        return list_ids(
            prepare_splits(tmp_path / name, *settings, test=map(make_article, range(100, 160))),
            "test",
        )

    first_sample = sample_test_ids("a", 0)
    assert len(first_sample) == 10
    assert first_sample == sample_test_ids("b", 0) != sample_test_ids("c", 1)


def test_invalid_graphs_are_counted_and_their_records_kept(tmp_path):
    train = [
        *map(make_article, range(9)),
        replace(make_article(10), amr="(a / b))"),
        replace(make_article(11), amr=""),
    ]
    records = prepare_splits(tmp_path, config="abs_amr", train=train)
    assert records.open_split("train").get_lengths("parents").tolist() == [3] * 9 + [0, 0]
    assert list(records.manifest.report["graph_faults"].values()) == [1, 1]
