from pathlib import Path

import numpy as np
import pytest

from hlgen_jax.config import load_config
from hlgen_jax.core.files import hash_json
from hlgen_jax.data.readers.splits import Corpus, open_corpus
from hlgen_jax.data.records.fingerprints import hash_inputs
from hlgen_jax.data.records.origin import RecordsOrigin
from hlgen_jax.data.records.recovery import load_run_records
from tests.tiny import make_article

tfds = pytest.importorskip("tensorflow_datasets")


class NumberedStories(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        text = tfds.features.Text
        number = tfds.features.Scalar(np.int64)
        features = tfds.features.FeaturesDict({"text": text(), "headline": text(), "id": number})
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        for index, article in enumerate(map(make_article, range(20))):
            yield index, {"text": article.text, "headline": article.headline, "id": index}


def test_run_with_legacy_size_fingerprint_loads_its_records(tmp_path, monkeypatch):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))
    data = Path("tfds:numbered_stories")
    config = load_config("slgen")
    derived_splits = open_corpus(data).derived_splits
    byte_count = int(NumberedStories().info.splits["train"].num_bytes)
    fields = {"text": "text", "headline": "headline"}
    identity = "numbered_stories/1.0.0", fields, {"train": (20, byte_count)}
    inputs_hash = hash_inputs(
        Corpus({}, derived_splits, hash_json(identity)), config, config.model.features, {}
    )
    records = load_run_records(data, config, RecordsOrigin(inputs_hash, "", {}, {}))
    assert records.manifest.fingerprint.startswith(f"{inputs_hash}-")
