import hashlib
import io
import json
import shutil
import socket
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hlgen_jax import Article, UserError
from hlgen_jax.config import DataConfig
from hlgen_jax.data.readers.splits import open_corpus
from hlgen_jax.data.readers.tfds import open_tfds
from hlgen_jax.data.records.preparation import load_records
from hlgen_jax.data.records.store import Records
from tests.data.readers.native import create_reuters_sgml, create_tgz
from tests.tiny import get_tiny_settings, load_tiny_config, make_article

if sys.version_info >= (3, 15):
    pytest.skip("TFDS has no build for this Python", allow_module_level=True)

import tensorflow_datasets as tfds

from hlgen_jax.data.readers import tfds_builders


@pytest.fixture(autouse=True)
def block_network(tmp_path, monkeypatch):
    """Use a temporary TFDS directory, and fail on any DNS lookup other than loopback."""
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setenv("no_proxy", "*")
    getaddrinfo = socket.getaddrinfo
    blocked_hosts = []

    def resolve_loopback_only(host, *arguments, **options):
        if host != "127.0.0.1":
            blocked_hosts.append(host)
            raise socket.gaierror(host)
        return getaddrinfo(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    yield
    assert not blocked_hosts


@pytest.fixture
def serve_archive(monkeypatch):
    server_state = SimpleNamespace(content=b"", status=200, request_count=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server_state.request_count += 1
            self.send_response(server_state.status)
            self.end_headers()
            self.wfile.write(server_state.content)

    def publish_archive(builder, content):
        server_state.content = content
        monkeypatch.setattr(builder, "URL", f"http://127.0.0.1:{server.server_port}/archive")
        monkeypatch.setattr(builder, "SHA256", hashlib.sha256(content).hexdigest())
        return server_state

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield publish_archive
        server.shutdown()


def read_dataset(name):
    corpus = open_corpus(Path(f"tfds:{name}"))
    return {
        split: list(articles()) for split, articles in corpus.splits.items()
    }, corpus.derived_splits


def test_reuters_is_downloaded_once_and_trains(hlgen, serve_archive, tmp_path, monkeypatch):
    stories = [make_article(index) for index in range(60)]
    files = {"README.txt": b"", "reut2-000.sgm": create_reuters_sgml(stories)}
    server_state = serve_archive(tfds_builders.Reuters21578, create_tgz(files))
    monkeypatch.chdir(tmp_path)
    options = "--config", "slgen_no_deep", "--data", "tfds:reuters21578"
    outcome = hlgen("train", *options, "--set", *get_tiny_settings("slgen"), "--max-steps", 1)
    assert outcome.status == 0 and "kept 48 train, 6 valid, 6 test" in outcome.err
    models = "--model", "runs/slgen_no_deep-reuters21578", "--model", "prefix"
    assert json.loads(hlgen("compare", *options[2:], *models, "--json").out)["count"] == 6
    assert hlgen("prepare", *options, "--output", "records").status == 0
    assert sum(Records(Path("records")).manifest.counts.values()) == 60
    expected = [Article(article.text, article.headline.lower(), article.id) for article in stories]
    assert read_dataset("reuters21578") == ({"train": expected}, ("test", "valid"))
    assert server_state.request_count == 1


def test_failed_download_is_reported_and_not_cached(serve_archive):
    archive = create_tgz({"reut2-000.sgm": create_reuters_sgml([make_article(0)])})
    server_state = serve_archive(tfds_builders.Reuters21578, archive)
    server_state.status = 404
    with pytest.raises(UserError, match="404"):
        read_dataset("reuters21578")
    server_state.status = 200
    server_state.content = b"<html>Sign in</html>"
    with pytest.raises(UserError, match="not the archive"):
        read_dataset("reuters21578")
    server_state.content = archive
    assert len(read_dataset("reuters21578")[0]["train"]) == 1


def test_gigaword_keeps_its_splits_and_its_order(serve_archive):
    buffer = io.BytesIO()
    pairs = [Article(f"source {index} .", f"title {index}") for index in range(1100)]
    with zipfile.ZipFile(buffer, "w") as files:
        for split, articles in {"train": pairs, "dev": pairs[:2], "test": pairs[:9]}.items():
            sources = "".join(f"{article.text}\n" for article in articles)
            targets = "".join(f"{article.headline}\n" for article in articles)
            files.writestr(f"org_data/{split}.src.txt", sources)
            files.writestr(f"org_data/{split}.tgt.txt", targets)
    serve_archive(tfds_builders.HlgenGigaword, buffer.getvalue())
    assert read_dataset("gigaword") == ({"train": pairs, "valid": pairs[:2], "test": pairs[:9]}, ())


def test_ag_news_derives_a_validation_split(serve_archive):
    row = b'"3","Oil, ""again""","Prices rose."\n'
    files = {"ag_news_csv/train.csv": row * 2, "ag_news_csv/test.csv": row}
    serve_archive(tfds_builders.HlgenAgNewsSubset, create_tgz(files))
    article = Article("Prices rose.", 'Oil, "again"')
    assert read_dataset("ag_news_subset") == (
        {"train": [article] * 2, "test": [article]},
        ("valid",),
    )


@pytest.mark.parametrize("name", tfds_builders.REPLACEMENT_BUILDERS)
def test_replacement_builder_matches_tfds_url_and_checksum(name):
    builder = tfds_builders.REPLACEMENT_BUILDERS[name]
    assert tfds.builder_cls(name).url_infos[builder.URL].checksum == builder.SHA256


def test_newsroom_is_built_from_manual_downloads(tmp_path):
    with pytest.raises(UserError, match=r"summari\.es"):
        read_dataset("newsroom")
    features = tfds.builder("newsroom").info.features
    record = {
        key: "" if feature.np_dtype in (str, object) else 0.0 for key, feature in features.items()
    }
    record |= {"text": "It rained in Łódź.", "title": "Rain", "summary": "Wet."}
    manual_directory = tmp_path / "tfds" / "downloads" / "manual"
    manual_directory.mkdir(parents=True, exist_ok=True)
    for split in ("train", "dev", "test"):
        (manual_directory / f"{split}.jsonl").write_text(json.dumps(record))
    splits = dict.fromkeys(["train", "valid", "test"], [Article(record["text"], "Rain")])  # noqa: RUF024
    assert read_dataset("newsroom") == (splits, ())
    assert read_dataset("newsroom,headline=summary")[0]["test"][0].headline == "Wet."


class NestedStories(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        text = tfds.features.Text
        features = {
            "story": {"body": text()},
            "title": text(),
            "tags": tfds.features.Sequence(text()),
        }
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        return {"stories": self._generate_examples()}

    def _generate_examples(self):
        yield 0, {"story": {"body": "It rained."}, "title": "Rain", "tags": ["wet"]}


def test_custom_dataset_is_read_with_inline_columns():
    with pytest.raises(UserError, match=r"--text-column.*\(story/body, title\)"):
        read_dataset("nested_stories")
    splits, _ = read_dataset("nested_stories:1.0.0,text=story/body,headline=title")
    assert splits == {"train": [Article("It rained.", "Rain")]}


@pytest.mark.parametrize(
    ("name", "message"),
    [("gigawrd", "Did you mean.*gigaword"), ("kaggle:news", "community"), ("", "cannot load")],
)
def test_invalid_name_is_rejected_without_network_access(name, message):
    with pytest.raises(UserError, match=message):
        read_dataset(name)


@pytest.mark.skipif(bool(find_spec("tensorflow")), reason="TensorFlow is installed")
def test_missing_tensorflow_error_has_install_hint(monkeypatch):
    monkeypatch.setattr(
        NestedStories,
        "_split_generators",
        lambda *_: tfds.core.utils.lazy_imports_utils.tensorflow.io,
    )
    with pytest.raises(UserError, match="pip install tensorflow"):
        read_dataset("nested_stories,text=story/body,headline=title")


class WireStories(tfds.core.GeneratorBasedBuilder):
    """Stories whose feature names are not the defaults."""

    VERSION = tfds.core.Version("1.0.0")
    TITLE = b"Rain"

    def _info(self):
        features = dict.fromkeys(["body", "title", "slug"], tfds.features.Text())
        features |= {"id": np.int64, "day": np.int32, "desk": {"serial": np.int32}}
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        for index in range(30):
            example = {
                "body": make_article(index).text,
                "title": self.TITLE + b" in zone %d" % index,
            }
            example |= {"slug": f"story-{index}", "id": index, "day": 20200101 + index}
            yield index, example | {"desk": {"serial": 100 + index}}


WIRE_STORIES = Path("tfds:wire_stories,text=body,headline=title")
COLUMNS = {"text_column": "body", "headline_column": "title"}


def read_wire_stories(name="wire_stories", **settings):
    readers, _ = open_tfds(Path(f"tfds:{name}"), DataConfig(**settings))
    return list(readers["train"]())


def test_integer_ids_stay_integers():
    ids = [article.id for article in read_wire_stories(**COLUMNS)]
    assert json.dumps(ids) == json.dumps(list(range(30)))


def test_column_options_select_features():
    articles = read_wire_stories(**COLUMNS, id_column="slug", date_column="day", split_by="date")
    assert articles[1] == Article(
        make_article(1).text, "Rain in zone 1", "story-1", date="20200102"
    )
    articles = read_wire_stories(
        "wire_stories,text=title", headline_column="slug", id_column="desk/serial"
    )
    assert articles[1] == Article("Rain in zone 1", "story-1", 101)


def test_column_options_override_a_known_datasets_defaults(serve_archive):
    row = b'"3","Oil","Prices rose."\n'
    serve_archive(tfds_builders.HlgenAgNewsSubset, create_tgz({"train.csv": row, "test.csv": row}))
    config = DataConfig(text_column="title", headline_column="description")
    readers, _ = open_tfds(Path("tfds:ag_news_subset"), config)
    assert list(readers["test"]()) == [Article("Oil", "Prices rose.")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"text_column": "slug"}, "--text-column slug contradicts text=body"),
        ({"id_column": "uuid"}, r"'uuid'.*--id-column.*\(body, day, desk/serial, id, slug"),
        ({"split_by": "date"}, "'date'.*--date-column"),
        ({"encoding": "klingon"}, "No encoding klingon"),
    ],
)
def test_inapplicable_option_is_rejected(settings, message):
    with pytest.raises(UserError, match=message):
        read_wire_stories("wire_stories,text=body,headline=title", **settings)


def test_numeric_feature_is_rejected_as_text():
    with pytest.raises(UserError, match=r"'day'.*--text-column.*\(body, slug, title\)"):
        read_wire_stories(text_column="day", headline_column="title")


def test_the_encoding_option_decodes_text_features(monkeypatch):
    monkeypatch.setattr(WireStories, "TITLE", "Łódź".encode("cp1250"))
    assert "--encoding" in read_wire_stories(**COLUMNS)[0].error
    assert read_wire_stories(**COLUMNS, encoding="cp1250")[0].headline == "Łódź in zone 0"


def test_a_rebuild_with_other_text_of_the_same_size_gets_new_records(tmp_path, monkeypatch):
    config = load_tiny_config("slgen_no_deep")
    byte_counts, headline_words = [], []
    for title in (b"Rain", b"Snow"):
        shutil.rmtree(tmp_path / "tfds", ignore_errors=True)
        monkeypatch.setattr(WireStories, "TITLE", title)
        vocabularies = load_records(WIRE_STORIES, config).vocabularies
        tokens = {
            token.lower() for vocabulary in vocabularies.values() for token in vocabulary.tokens
        }
        headline_words.append(tokens & {"rain", "snow"})
        byte_counts.append(WireStories().info.splits["train"].num_bytes)
    assert byte_counts[0] == byte_counts[1]
    assert headline_words == [{"rain"}, {"snow"}]


def test_the_fingerprint_ignores_how_examples_are_serialized(tmp_path):
    """Each host of a job may build a separate copy, and no two builds have the same bytes."""
    expected = open_corpus(WIRE_STORIES).fingerprint
    shutil.rmtree(tmp_path / "tfds")
    WireStories(file_format="parquet").download_and_prepare()
    assert open_corpus(WIRE_STORIES).fingerprint == expected


def test_reopening_a_dataset_decodes_no_example(monkeypatch):
    expected = open_corpus(WIRE_STORIES).fingerprint
    monkeypatch.setattr(WireStories, "as_data_source", None)
    assert open_corpus(WIRE_STORIES).fingerprint == expected


def test_missing_array_record_is_reported_before_download(serve_archive, monkeypatch):
    server_state = serve_archive(
        tfds_builders.Reuters21578,
        create_tgz({"reut2-000.sgm": create_reuters_sgml([make_article(0)])}),
    )
    monkeypatch.setitem(sys.modules, "array_record", None)
    with pytest.raises(UserError, match=r"array-record.*Linux and macOS"):
        read_dataset("reuters21578")
    assert server_state.request_count == 0


def test_missing_tfds_error_recommends_python_3_14(hlgen, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    options = "--config", "slgen", "--data", "tfds:reuters21578", "--output", tmp_path / "records"
    assert "use Python 3.14" in hlgen("prepare", *options).error_message


def test_prepare_reads_the_columns_that_its_options_name(hlgen, tmp_path):
    options = "--config", "slgen_no_deep", "--data", "tfds:wire_stories", "--output", tmp_path / "r"
    columns = "--text-column", "body", "--headline-column", "title", "--id-column", "desk/serial"
    assert hlgen("prepare", *options, *columns).status == 0
    decode = "decode", "--model", "prefix", "--input", tmp_path / "r", "--split"
    splits = (hlgen(*decode, split).records for split in ("train", "valid", "test"))
    assert sorted(record["id"] for split in splits for record in split) == list(range(100, 130))
