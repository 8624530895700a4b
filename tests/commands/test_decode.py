import io
import json
import subprocess
import sys

import pytest

from tests.tiny import get_tiny_settings, get_train_arguments

VALID_RECORD = json.dumps(
    {"id": "007", "text": "Zyntra will cut 40 jobs at its plant as orders slow this year."}
)


@pytest.mark.parametrize("middle", ['{"text": " "}', '{"text": "truncated'])
def test_an_invalid_record_keeps_its_position_and_is_counted(hlgen, trained, tmp_path, middle):
    (tmp_path / "in.jsonl").write_text(f"{VALID_RECORD}\n{middle}\n{VALID_RECORD}\n")
    outcome = hlgen("decode", "--model", trained, "--input", tmp_path / "in.jsonl")
    first, invalid, last = outcome.records
    assert (
        first == last
        and first.keys() - {"warnings"} == {"id", "headline", "score", "support_probability"}
        and first["id"] == "007"
    )
    assert (invalid["id"], invalid["headline"], bool(invalid["error"])) == (2, None, True)
    assert outcome.status == 1 and "1 failed" in outcome.err


def test_standard_input_a_text_file_and_python_agree(
    hlgen, trained, generator, tmp_path, monkeypatch
):
    text = json.loads(VALID_RECORD)["text"]
    (tmp_path / "story.txt").write_text(text, "utf-8-sig")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(VALID_RECORD.encode())))
    for source, name in (
        ("-", "007"),
        (tmp_path / "story.txt", "story.txt"),
        (tmp_path, "story.txt"),
    ):
        (record,) = hlgen("decode", "--model", trained, "--input", source).records
        assert (record["id"], record["headline"]) == (name, generator.generate(text)[0].headline)


def test_prepared_records_decode_and_score_as_their_raw_file_does(hlgen, trained, corpus, tmp_path):
    records, output = tmp_path / "records", tmp_path / "new" / "out.jsonl.gz"
    assert (
        "kept 160 train"
        in hlgen("prepare", "--config", "slgen", "--data", corpus, "--output", records).err
    )
    scores = []
    for source in (records, corpus / "test.jsonl"):
        assert hlgen("decode", "--model", trained, "--input", source, "--output", output).out == ""
        scores += hlgen(
            "evaluate", "--predictions", output, "--references", source, "--json"
        ).records
    assert scores[0] == scores[1]
    assert scores[0]["count"] == 20 and scores[0]["rouge1"]["f1"] > 10


def test_a_terminal_gets_plain_lines_without_control_characters(
    hlgen, trained, tmp_path, monkeypatch
):
    (tmp_path / "in.jsonl").write_text(json.dumps({"id": "[red]\x1b[2J", "text": "Fire."}))
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda self: self is sys.stdout)
    outcome = hlgen("decode", "--model", trained, "--input", tmp_path / "in.jsonl")
    assert outcome.out.startswith("[red] [2J: ")


def test_a_user_error_modifies_no_file(hlgen, trained, tmp_path):
    source, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    source.write_text(VALID_RECORD)
    output.write_text("earlier")
    (tmp_path / "link.jsonl").symlink_to(source)
    decode = "decode", "--input", source, "--output"
    assert (
        "also an input" in hlgen(*decode, tmp_path / "link.jsonl", "--model", trained).error_message
    )
    assert (
        "No model at google/typo" in hlgen(*decode, output, "--model", "google/typo").error_message
    )
    assert "Cannot use s3://" in hlgen(*decode, "s3://bucket/out", "--model", trained).error_message
    assert "not a complete run" in hlgen(*decode, output, "--model", tmp_path).error_message
    assert "max_chars" in hlgen(*decode, output, "--model", trained, "--max-chars", 0).error_message
    assert (
        "does not exist"
        in hlgen("decode", "--model", trained, "--input", tmp_path / "no").error_message
    )
    assert (source.read_text(), output.read_text(), len(list(tmp_path.iterdir()))) == (
        VALID_RECORD,
        "earlier",
        3,
    )


def test_with_no_data_the_sample_is_used_and_labelled(hlgen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = hlgen(
        "train",
        "--config",
        "slgen_rep_relu",
        "--max-steps",
        2,
        "--set",
        *get_tiny_settings("slgen"),
    )
    assert "synthetic" in outcome.err and "synthetic" in outcome.out
    (tmp_path / "in.jsonl").write_text(VALID_RECORD)
    assert (
        "synthetic"
        in hlgen("decode", "--model", "runs/slgen_rep_relu-sample", "--input", "in.jsonl").err
    )


@pytest.mark.parametrize(
    "name", ["prepare", "train", "decode", "check", "evaluate", "explain", "serve"]
)
def test_each_command_runs_as_a_module(name):
    process = subprocess.run(
        [sys.executable, "-m", f"hlgen_jax.{name}"], capture_output=True, text=True
    )
    assert process.returncode == 2
    assert (
        process.stderr.startswith("Error: Missing option") and len(process.stderr.splitlines()) == 1
    )


def test_records_with_spacys_entities_train_and_decode_without_it(
    hlgen, corpus, tmp_path, monkeypatch
):
    pytest.importorskip("spacy").blank("en").to_disk(tmp_path / "spacy")
    monkeypatch.setenv("HLGEN_SPACY_MODEL", str(tmp_path / "spacy"))
    records, run, setting = tmp_path / "records", tmp_path / "run", "text.entities=spacy"
    hlgen("prepare", "--config", "slgen", "--data", corpus, "--output", records, "--set", setting)
    monkeypatch.setenv("HLGEN_SPACY_MODEL", str(tmp_path / "missing"))
    assert hlgen(*get_train_arguments(records, run, setting), "--max-steps", 1).status == 0
    assert len(hlgen("decode", "--model", run, "--input", records).records) == 20
    assert "spacy download" in hlgen("decode", "--model", run, "--input", corpus).error_message
