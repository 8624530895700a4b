"""Time hlgen_jax against its baselines, and print a Markdown table. Use an idle machine."""

import argparse
import os
import tempfile
from itertools import chain
from pathlib import Path

from benchmarks import t5, training
from benchmarks.ceiling import list_ceiling_rows
from benchmarks.decoding import benchmark_decoding, benchmark_lengths
from benchmarks.extractive import benchmark_extractive
from benchmarks.measure import HEADER
from benchmarks.scoring import benchmark_prepare, benchmark_scoring
from benchmarks.serving import benchmark_serving

SUITES = "slgen abs t5 prepare rouge extractive families peers decode serve lengths"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SUITES.split(), default=SUITES.split())
    parser.add_argument("--data", type=Path, help="short stories. Default: the synthetic sample")
    parser.add_argument("--long", type=Path, help="long articles, which no run trains on")
    parser.add_argument("--runs", type=Path, help="keeps the run that `families` trains for each")
    parser.add_argument("--model", nargs="+", help="models to decode with, instead of those runs")
    parser.add_argument("--device", default="cpu", help="PyTorch's device; JAX takes its default")
    parser.add_argument("--steps", type=int, default=30, help="timed training steps, 20 or more")
    parser.add_argument("--family-steps", type=int, default=200, help="the steps of `families`")
    parser.add_argument("--seconds", type=int, default=60, help="the duration of the load test")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["HLGEN_CACHE_DIR"] = directory  # The first run has a cold cache.
        work_directory = Path(directory)
        steps = max(20, args.steps)
        data = args.data
        runs = args.runs or work_directory / "runs"
        models = args.model or [str(runs / config) for config in training.FAMILIES]
        corpora = {"short": data} | ({"long": args.long} if args.long else {})
        rows = {
            "slgen": training.benchmark_papers(work_directory, args.device, steps, "slgen"),
            "abs": training.benchmark_papers(work_directory, args.device, steps, "abs"),
            "t5": t5.benchmark_fine_tuning(work_directory, data, 2 * steps),
            "prepare": chain(
                *(benchmark_prepare(work_directory, corpus) for corpus in corpora.values())
            ),
            "rouge": benchmark_scoring(work_directory, data),
            "extractive": benchmark_extractive(work_directory, args.long or data),
            "families": training.benchmark_families(runs, data, max(20, args.family_steps)),
            "peers": t5.benchmark_decoding_baselines(work_directory, data, models[0]),
            "decode": chain(
                *(benchmark_decoding(work_directory, corpora, model) for model in models)
            ),
            "serve": chain(*(benchmark_serving(data, model, args.seconds) for model in models)),
            "lengths": benchmark_lengths(args.long or data, models[0]),
        }
        print(HEADER)
        for row in chain(list_ceiling_rows(), *(rows[name] for name in args.only)):
            print(row, flush=True)


if __name__ == "__main__":
    main()
