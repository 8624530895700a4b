"""Archive tiny records and a run, as written by the installed release.

python -m tests.formats.archive ARCHIVE CONFIG SETTING...
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from hlgen_jax.data.readers.sample import sample_articles
from tests.tiny_t5 import tiny_t5


def run_hlgen(*arguments):
    command = [sys.executable, "-m", "hlgen_jax", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main(archive, config, *settings):
    sizes = "model.embedding_size=6", "model.hidden_size=8", "train.batch_size=8", "train.buckets=1"
    if config.startswith("t5"):
        os.environ["HLGEN_CACHE_DIR"] = "."
        sizes = *sizes[2:], f"model.name={tiny_t5()}", "decode.precision=float32"
    common_settings = "train.precision=float32", "train.tensorboard=false", "train.patience=9"
    options = "--config", config, "--set", *sizes, *common_settings, *settings
    records = (
        {key: vars(article).get(key) for key in ("headline", "text", "amr")}
        for article in sample_articles(50)
    )
    Path("raw.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    run_hlgen("prepare", *options, "--data", "raw.jsonl", "--output", "records")
    run_hlgen("train", *options, "--data", "records", "--workdir", "run", "--max-steps", "30")
    output_lines = run_hlgen(
        "decode", "--model", "run", "--input", "records", "--no-fact-check"
    ).splitlines()
    shutil.copytree("run", "later")
    run_hlgen("train", *options, "--data", "records", "--workdir", "later", "--max-steps", "40")
    expected = {
        "train": ["train", *options],
        "headlines": [json.loads(line) for line in output_lines],
        "loss": json.loads(Path("later/metrics.jsonl").read_text().splitlines()[-1])["loss"],
    }
    Path("expected.json").write_text(json.dumps(expected))
    Path("run/curves.png").unlink()
    for marker in Path("run").rglob("commit_success.txt"):
        marker.write_text("")  # Orbax writes the temporary directory's path there.
    with tarfile.open(archive, "w:xz") as file:
        for name in ("raw.jsonl", "records", "run", "expected.json"):
            file.add(name)


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main(target, *sys.argv[2:])
