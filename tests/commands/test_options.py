import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import hlgen_jax
from hlgen_jax.config.decoding import SCORING_OPTIONS, list_decode_options
from hlgen_jax.config.options import COLUMN_OPTIONS, CORPUS_COLUMN_OPTIONS
from tests.serving.server_process import start_server

DECODING_COMMANDS = "decode", "explain", "compare"
TEXT = "Rain flooded Jorvane streets on Monday, the council said."


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ("train --config slgen --data a --data b", "--data"),
        ("prepare --config slgen --output records --data=a --data=b", "--data"),
        ("compare --model lsa --model prefix --data a --data b", "--data"),
        ("train --config slgen --config abs", "--config"),
        ("decode --model lsa --input a --input b", "--input"),
        ("decode --model lsa --input a --fact-check --no-fact-check", "--fact-check"),
    ],
)
def test_a_single_valued_option_given_twice_is_rejected(hlgen, arguments, option):
    assert f"{option} is given 2 times" in hlgen(*arguments.split()).error_message


def test_version_is_the_distributions(hlgen):
    outcome = hlgen("--version")
    assert (outcome.status, outcome.out) == (0, f"hlgen {version('hlgen-jax')}\n")


def test_help_imports_no_numpy():
    program = """
import contextlib, sys
from hlgen_jax.__main__ import main
for arguments, excluded in (([], "hlgen_jax.config"), (["decode"], "numpy"), (["train"], "numpy")):
    with contextlib.suppress(SystemExit):
        main([*arguments, "--help"])
    assert excluded not in sys.modules, arguments
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "Write a headline for each article" in output and "--no-fact-check" in output


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, [*list_decode_options(), *COLUMN_OPTIONS]) for name in DECODING_COMMANDS),
        ("check", [*SCORING_OPTIONS, *COLUMN_OPTIONS]),
        ("evaluate", COLUMN_OPTIONS),
        ("prepare", CORPUS_COLUMN_OPTIONS),
        ("train", CORPUS_COLUMN_OPTIONS),
    ],
)
def test_help_lists_every_option_of_a_group(hlgen, name, options):
    expected = {"--" + option.replace("_", "-") for option in options}
    assert expected <= set(hlgen(name, "--help").out.split())


def test_set_changes_decode_options_and_a_named_option_takes_precedence(hlgen, tmp_path):
    source = tmp_path / "in.jsonl"
    source.write_text(json.dumps({"words": TEXT}))
    decode = "decode", "--model", "prefix", "--input", source, "--text-column", "words"
    overrides = "--set", "decode.max_words=3", "decode.case=upper"
    assert hlgen(*decode, *overrides).records[0]["headline"] == "RAIN FLOODED JORVANE"
    assert hlgen(*decode, *overrides, "--max-words", 2).records[0]["headline"] == "RAIN FLOODED"
    assert "did you mean decode.beam" in hlgen(*decode, "--set", "decode.bem=2").error_message
    assert "decode.KEY=VALUE" in hlgen(*decode, "--set", "text.max_tokens=9").error_message


def test_set_none_removes_a_limit(hlgen, corpus):
    arguments = "--model", "prefix", "--protocol", "gigaword", "--set", "decode.max_words=none"
    (result,) = hlgen("compare", "--data", corpus, "--json", *arguments).records
    assert max(len(sample["headlines"]["prefix"].split()) for sample in result["samples"]) > 8


PRINT_THE_NEW_OPTION = """
from hlgen_jax.extractive.backend import ExtractiveBackend

def wrap_method(method):
    def call_method(self, documents, config):
        print(f"received {config.new_option}", flush=True)
        return method(self, documents, config)
    return call_method

ExtractiveBackend.generate_candidates = wrap_method(ExtractiveBackend.generate_candidates)
ExtractiveBackend.explain = wrap_method(ExtractiveBackend.explain)
"""
USE_THE_NEW_OPTION = f"""
import contextlib
from hlgen_jax import HeadlineGenerator, compare_models
from hlgen_jax.__main__ import main

for line in (
    "decode --input test.jsonl --new-option 1",
    "decode --input test.jsonl --set decode.new_option=2",
    "explain --input test.jsonl --output report.html --new-option 3",
    "compare --data test.jsonl --new-option 4",
    "decode --help",
):
    with contextlib.suppress(SystemExit):
        main([*line.split(), "--model", "prefix"])
HeadlineGenerator.load("prefix").generate({TEXT!r}, new_option=5)
compare_models("prefix", "test.jsonl", new_option=6)
"""


def test_a_new_field_of_decode_config_is_an_option_everywhere(tmp_path, monkeypatch):
    package = shutil.copytree(Path(hlgen_jax.__file__).parent, tmp_path / "hlgen_jax")
    module = package / "config" / "decoding.py"
    field = '    new_option: int = define_option(0, "Unprecedented.", (0, 9), http_max=7)\n'
    anchor = "    def __post_init__"
    module.write_text(module.read_text("utf-8").replace(anchor, field + anchor), "utf-8")
    (tmp_path / "test.jsonl").write_text(json.dumps({"text": TEXT, "headline": "Flood"}))
    monkeypatch.chdir(tmp_path)  # `python -c` imports the copy.

    command = [sys.executable, "-c", PRINT_THE_NEW_OPTION + USE_THE_NEW_OPTION]
    output = subprocess.check_output(command, text=True)
    assert set(re.findall(r"received (\d)", output)) == set("123456")
    assert re.search(r"--new-option .* Unprecedented\.", output)

    with start_server("prefix", before=PRINT_THE_NEW_OPTION) as (client, process):
        bodies = [{"text": TEXT, "new_option": value} for value in (7, 8)]
        assert [client.post("/headlines", json=body).status_code for body in bodies] == [200, 422]
        schemas = client.get("/openapi.json").json()["components"]["schemas"]
        process.kill()
        assert "received 7" in process.stdout.read()
    schema = schemas["HeadlineRequest"]["properties"]["new_option"]
    assert (schema["description"], schema["anyOf"][0]["maximum"]) == ("Unprecedented.", 7)


def test_http_bounds_costly_options_and_the_number_of_program_variants():
    with start_server("prefix") as (client, _):

        def post_options(**options):
            return client.post("/headlines", json={"text": TEXT, **options})

        maxima = {"beam": 8, "candidates": 8, "max_words": 1000, "max_tokens": 64, "batch_size": 64}
        for name, maximum in maxima.items():
            assert post_options(**{name: maximum + 1}).json()["error"].startswith(name)
        assert post_options(length_penalty=1, beam=8, case="upper").json()["headline"].isupper()
        statuses = [post_options(max_tokens=count).status_code for count in range(1, 9)]
        assert statuses == [200] * 7 + [422]
        assert post_options(max_tokens=1).status_code == post_options(beam=2).status_code == 200
        assert 'name="candidates" type="number" min="1" max="8" value="3"' in client.get("/").text


@pytest.mark.parametrize(
    "option", ["fact_check", "length_penalty", "min_words", "max_words", "max_chars"]
)
def test_few_files_name_a_decode_option(option):
    """The other options' names, such as `case` and `batch_size`, are also general terms."""
    package = Path(hlgen_jax.__file__).parent
    paths = [path for suffix in ("py", "html", "js") for path in package.rglob(f"*.{suffix}")]
    matches = [path for path in paths if re.search(rf"\b{option}\b", path.read_text("utf-8"))]
    assert 1 <= len(matches) <= 3, matches
