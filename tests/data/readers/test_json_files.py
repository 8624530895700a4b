import gzip
import json

import pytest

from hlgen_jax import Article, UserError
from hlgen_jax.data.readers.json_files import MAX_JSON_ITEM_BYTES
from tests.data.readers.files import LEAD, TITLE, read_content

POSTS = [{"title": TITLE, "html": f"<p>{LEAD}</p>", "comments": [{"text": "No."}]}] * 2


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        {"db": [{"meta": {}, "data": {"tags": [{"description": "Ports"}], "posts": POSTS}}]},
        [{"type": "header"}, {"type": "table", "data": POSTS}],
        {"data": [{"count": 2}], "body": {"a": {"b": {"my-site": {"articles": POSTS}}}}},
    ],
)
def test_article_array_is_detected_at_any_depth(tmp_path, document, indent):
    content = json.dumps(document, indent=indent).replace("{\n ", "{", 1)
    assert read_content(tmp_path / "a.json", content) == [Article(LEAD, TITLE)] * 2


def test_valid_json_without_articles_yields_one_missing_field_error(tmp_path):
    (article,) = read_content(tmp_path / "a.json", '{"site": {\n"pages": [\n1,\n2\n]}}')
    assert "no 'text' field (it has 'site')" in article.error


def test_two_article_arrays_are_rejected(tmp_path):
    with pytest.raises(UserError, match="'posts' and 'news' could both be the articles"):
        read_content(tmp_path / "a.json", json.dumps({"posts": POSTS, "news": POSTS}))


@pytest.mark.parametrize(
    "opening", ['[{"a":' + "[" * 100_000, "{\n" + '"a":{' * 100_000], ids=["array", "object"]
)
def test_deep_nesting_is_rejected(tmp_path, opening):
    with pytest.raises(UserError, match="limit of 100 nested"):
        read_content(tmp_path / "a.json", opening)


def test_oversized_item_is_rejected_before_it_is_fully_read(tmp_path):
    unterminated = b'[{"text": "' + b"a" * (MAX_JSON_ITEM_BYTES + 2**20)
    with pytest.raises(UserError, match="limit of 16 MiB"):
        read_content(tmp_path / "a.json.gz", gzip.compress(unterminated, 1))


def test_size_limit_applies_per_item(tmp_path):
    items = [{"text": LEAD, "image": "a" * 2**20}] * 18
    assert read_content(tmp_path / "a.json", json.dumps({"items": items})) == [Article(LEAD)] * 18
