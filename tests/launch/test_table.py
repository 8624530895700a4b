import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hlgen_jax.config import load_config
from hlgen_jax.config.loading import list_shipped_configs
from hlgen_jax.data.records.store import Records
from hlgen_jax.extractive.methods import METHODS
from tests.tiny import get_tiny_settings, list_family_configs, read_metrics

SCRIPT = Path(__file__).parents[2] / "launch" / "table.sh"


def run_script(bin_directory, *arguments, **variables):
    environment = (
        os.environ | variables | {"PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}"}
    )
    return subprocess.run([SCRIPT, *arguments], env=environment, check=True, stdout=subprocess.PIPE)


def test_the_script_trains_compares_and_resumes(corpus, tmp_path):
    output = tmp_path / "my table"
    bin_directory = Path(sys.executable).parent
    settings = get_tiny_settings("abs")  # Other tests cache the programs for these settings.
    for epochs in (1, 2):
        run_script(bin_directory, "abs,prefix", corpus, output, *settings, EPOCHS=str(epochs))
        run, prefix = json.loads((output / "table.json").read_text())["rows"]
        assert (run["name"], run["steps"], prefix["name"]) == ("abs", [7 * epochs], "prefix")
    assert list(read_metrics(output / "abs-seed0")) == [7, 10, 14]
    assert "abs" in (output / "table.md").read_text("utf-8")


def test_data_with_no_test_split_is_rejected_before_training(corpus, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "train.jsonl").symlink_to(corpus / "train.jsonl")
    with pytest.raises(subprocess.CalledProcessError, match="status 2"):
        run_script(
            Path(sys.executable).parent, "slgen-2", tmp_path / "data", tmp_path, "model.top_k=6"
        )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "records"]


@pytest.fixture
def list_commands(tmp_path):
    """Return a function that lists the script's commands, using a mock `hlgen` that logs them."""
    (tmp_path / "hlgen").write_text('#!/bin/sh\necho "$@" >> "$(dirname "$0")/log"\n')
    (tmp_path / "hlgen").chmod(0o755)

    def run_and_list_commands(table, **variables):
        (tmp_path / "log").write_text("")
        run_script(tmp_path, table, "data", "out", **variables)
        return [line.split() for line in (tmp_path / "log").read_text().splitlines()]

    return run_and_list_commands


def list_option_values(command, option):
    return [command[index + 1] for index, word in enumerate(command) if word == option]


def test_the_tables_have_every_shipped_row(list_commands):
    counts = {"slgen-2": 4, "slgen-3": 6, "slgen-4": 10, "slgen": 18, "abs": 4}
    assert {
        table: len(list_option_values(list_commands(table)[-1], "--model")) for table in counts
    } == counts
    rows = {
        model
        for table in ("slgen", "abs")
        for model in list_option_values(list_commands(table)[-1], "--model")
    }
    configs = list_shipped_configs().keys() - {"slgen_nyt", *list_family_configs("copy", "t5")}
    assert rows == {f"out/{name}-seed0" for name in configs} | set(METHODS)
    assert "--no-fact-check" in list_commands("abs")[-1]
    assert "--no-fact-check" not in list_commands("slgen_copy,prefix")[-1]
    assert list_option_values(list_commands("abs")[-1], "--measure") == ["rouge1.recall"]
    assert not list_option_values(list_commands("slgen_copy,prefix")[-1], "--measure")
    second_phase = list_commands("abs", SEEDS="0 1")[5]
    assert list_option_values(second_phase, "--workdir") == ["out/abs_amr-seed1"]
    assert list_option_values(second_phase, "--init-from") == ["out/abs-seed1"]


def test_one_set_of_records_serves_all_of_slgens_rows(hlgen, list_commands, corpus, tmp_path):
    prepare, _, *training, _ = list_commands("slgen")
    options = "--data", corpus, "--output", tmp_path / "records"
    assert hlgen(*prepare[: prepare.index("--data")], *options).status == 0
    for command in training:
        Records(tmp_path / "records").check_compatible(load_config(command[2]), {})
    mixed = hlgen("prepare", "--config", "slgen", "--config", "abs", *options)
    assert "Only some of the configs have text." in mixed.error_message
