"""Finding and reading a pretrained model's files."""

import json
import shutil
import subprocess

import jax
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from hlgen_jax import HeadlineGenerator, UserError
from hlgen_jax.models.t5.weights import read_t5
from hlgen_jax.storage.runs import Run
from tests.arrays import assert_close
from tests.tiny import SENTENCE, build_command
from tests.tiny_t5 import tiny_t5


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(tiny_t5(), tmp_path / "model")


def load_weights(directory):
    run = Run.from_pretrained(str(directory))
    return read_t5(run.config.model, run.vocabularies["t5"])


@pytest.mark.parametrize(
    "name",
    [
        "runs/t5-archive",
        "flan-t5-small",
        "./google/flan-t5-small",
        "google/archive",
        "~nobody-at-all/t5",
    ],
)
def test_a_mistyped_path_is_never_a_download(name, monkeypatch):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", pytest.fail)
    with pytest.raises(UserError, match=r"No model at .* hf:OWNER/NAME"):
        HeadlineGenerator.load(name)


def test_a_name_that_cannot_be_fetched_is_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    arguments = build_command(["decode", "--model", "hf:someone/t5-news", "--input", "-"])
    process = subprocess.run(arguments, input="", capture_output=True, text=True)
    assert process.returncode == 2
    assert process.stderr.splitlines()[-1].startswith("Error: Cannot download someone/t5-news")


def test_bfloat16_shards_equal_a_single_file(directory):
    tensors = load_file(directory / "model.safetensors")
    (directory / "model.safetensors").unlink()
    weight_map = {name: f"part-{len(name) % 2}.safetensors" for name in tensors}
    for file in set(weight_map.values()):
        shard = {
            k: v.astype(ml_dtypes.bfloat16) for k, v in tensors.items() if weight_map[k] == file
        }
        save_file(shard, directory / file)
    (directory / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    assert_close(read := load_weights(directory), load_weights(tiny_t5()), 0.01)
    assert all(leaf.dtype == np.float32 for leaf in jax.tree.leaves(read))


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.safetensors", lambda old: old[:5000], "are damaged"),
        ("model.safetensors", None, "has no model.safetensors"),
        ("spiece.model", lambda old: b"<html>", "not a T5's vocabulary"),
        ("config.json", lambda old: old.replace(b'"t5"', b'"bart"'), "is no T5"),
        ("config.json", lambda old: old.replace(b'"d_ff": 40', b'"d_ff": 8'), "not those of"),
        ("config.json", lambda old: b"[]", "does not describe"),
    ],
)
def test_a_corrupt_directory_is_rejected(directory, file, change, message):
    path = directory / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(UserError, match=message):
        HeadlineGenerator.load(directory)


def test_no_output_replaces_the_weights_and_no_pytorch_is_needed(hlgen, directory, tmp_path):
    (tmp_path / "story.txt").write_text(SENTENCE)
    arguments = "decode", "--model", directory, "--input", tmp_path / "story.txt"
    assert (
        "also an input"
        in hlgen(*arguments, "--output", directory / "model.safetensors").error_message
    )
    before = "import sys; sys.modules.update(torch=None, transformers=None)"
    process = subprocess.run(build_command(arguments, before), capture_output=True, text=True)
    assert json.loads(process.stdout)["id"] == "story.txt"
