import json
import re
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from hlgen_jax import UserError
from hlgen_jax.config import Experiment, from_dict, load_config
from hlgen_jax.config.loading import list_shipped_configs


def test_all_variants_load_by_name_and_path_and_survive_json():
    variants = set()
    for name, path in list_shipped_configs().items():
        config = load_config(name)
        assert (
            config
            == load_config(path)
            == from_dict(Experiment, json.loads(json.dumps(asdict(config))))
        )
        variants.add((config.model, config.text))
    assert len(variants) == len(list_shipped_configs()) == 22


def test_overrides_are_typed():
    settings = ["train.learning_rate=1e-3", "model.centre_scores=False", "model.activation=top_k"]
    config = load_config("slgen", [*settings, "decode.max_words=8", "decode.max_words=none"])
    assert config.train.learning_rate == 0.001
    assert config.model.centre_scores is False
    assert (config.model.activation, config.decode.max_words) == ("top_k", None)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.hiden_size=3", "did you mean model.hidden_size"),
        ("model.hidden_size", "section.key=value"),
        ("model.hidden_size=1.5", "an integer"),
        ("model.hidden_size=true", "an integer"),
        ("model.hidden_size=none", "an integer"),
        ("train.batch_size=0", "1 or more"),
        ("model.dropout=nan", "from 0 to"),
        ("model.matcher=cosine", "one of interaction, representation"),
        ("model.family=abs", "choose a --config"),
        ("text.prompt=Headline: {}", "text.prompt must be unset"),
        ("model.window=3", "No setting"),
        ("decode.min_words=30", "at most max_tokens"),
        ("model.centre_scores=maybe", "true or false"),
    ],
)
def test_an_invalid_override_has_a_hint(setting, message):
    with pytest.raises(UserError, match=message):
        load_config("slgen", [setting])


def test_a_missing_or_broken_config_is_a_user_error(tmp_path):
    with pytest.raises(UserError, match="slgen_rep_max"):
        load_config("slgn")
    (tmp_path / "mine.py").write_text(
        "from hlgen_jax.config import *\nget_config = lambda: SLGenConfig(hiden=1)"
    )
    with pytest.raises(UserError, match="hiden"):
        load_config(tmp_path / "mine.py")


def test_the_manual_lists_every_setting_and_no_other():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text("utf-8")
    configs = [asdict(load_config(name)) for name in list_shipped_configs()]
    settings = {f"{section}.{key}" for each in configs for section in each for key in each[section]}
    assert set(re.findall(r"`(\w+\.\w+)`", manual)) == settings


def test_configs_and_featurizers_import_no_jax():
    program = """
import sys
from hlgen_jax.config.loading import list_shipped_configs, load_config
assert "numpy" not in sys.modules
for name in list_shipped_configs():
    load_config(name).build_featurizer()
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_slgen_copy_grows_with_its_corpus_unless_it_is_set():
    small, large = (load_config("slgen_copy_amr", articles=n) for n in (15_000, 1_500_000))
    assert (
        large.model.hidden_size > small.model.hidden_size
        and large.model.dropout < small.model.dropout
    )
    assert (large.text, large.data) == (small.text, small.data)
    assert load_config("slgen_copy", ["model.hidden_size=64"], 1_500_000).model.hidden_size == 64
