"""Check and time each family on a GPU. It prints a Markdown table.

    python -m benchmarks.accelerator OUTPUT [--parts PART ...] [--only CONFIG ...] [--data ARTICLES]

steps   One step's loss and gradients against the CPU's in float32, its time and its profile.
train   The `train` command's throughput, against PyTorch and transformers.
decode  `generate` with T5 against transformers, and with each --model.

OUTPUT gets the records, logs and profiles. The exit status is 1 if a gradient is incorrect or an
hlgen_jax job fails.
"""

import argparse
import json
import re
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.exclusive import Job, run_jobs
from benchmarks.measure import HEADER, Row, run_module
from benchmarks.t5 import write_inputs
from benchmarks.workload import PAPERS, read_corpus, write_articles, write_corpus, write_pairs
from hlgen_jax.config import T5Config, load_config

# The relative error of the loss and of the full gradient, in bfloat16.
_TOLERANCE = 0.05
_PARTS = "steps", "train", "decode"
_WARM_UP_STEPS, _TIMED_STEPS = 100, 200
# SLGen's baseline has a shape for each group of sentence lengths, which rules out `torch.compile`.
_TORCH_MODES = {
    "slgen-int": ["--bf16 --steps 1"],
    "slgen-rep": ["--steps 20", "--bf16 --steps 20"],
    "abs": ["--bf16 --steps 100", "--bf16 --compile --steps 100"],
    "abs-amr": ["--bf16 --steps 30", "--bf16 --compile --steps 30"],
}
_WRITERS = {"nyt": write_corpus, "varied": partial(write_corpus, varied=True), "pairs": write_pairs}


class Case(NamedTuple):
    """A config, the corpus that it trains on, and its model in `torch_baseline`."""

    config: str
    corpus: str
    baseline: str | None = None


CASES = [
    Case("slgen", "nyt", "slgen-int"),
    Case("slgen_rep_relu", "nyt", "slgen-rep"),
    Case("hierarchical_attention", "nyt"),
    Case("bilstm_gnn", "data"),
    Case("abs", "pairs", "abs"),
    Case("abs_amr", "pairs", "abs-amr"),
    Case("slgen_copy", "data"),
    Case("t5", "data"),
]


def get_settings(case: Case, args: argparse.Namespace) -> tuple[str, ...]:
    if case.corpus == "data":
        return (f"model.name={args.t5}",) if case.config == "t5" else ("train.seed=0",)
    return PAPERS["abs" if case.corpus == "pairs" else "slgen"][1]


def prepare_records(case: Case, args: argparse.Namespace) -> Path:
    records = args.output / "records" / f"{case.config}-{case.corpus}"
    if not (records / "manifest.json").exists():
        records.parent.mkdir(parents=True, exist_ok=True)
        source = args.data
        if case.corpus != "data":
            source = _WRITERS[case.corpus](records.with_suffix(".jsonl"))
        options = "--config", case.config, "--output", records, "--set", *get_settings(case, args)
        run_module("hlgen_jax.prepare", *options, *(("--data", source) if source else ()))
    return records


def plan_steps(case: Case, args: argparse.Namespace) -> Iterator[tuple[str, Job]]:
    arguments = case.config, prepare_records(case, args), *get_settings(case, args)
    name = f"step-{case.config}"
    yield name, Job(("benchmarks.steps", args.output / name, *arguments))
    reference = "benchmarks.steps", args.output / f"{name}.cpu", *arguments
    yield f"{name}.cpu", Job((*reference, "train.precision=float32"), {"JAX_PLATFORMS": "cpu"})


def write_t5_inputs(args: argparse.Namespace, article_count: int, batch_size: int) -> Path:
    config = replace(load_config("t5"), model=T5Config(name=args.t5))
    path = args.output / f"t5-{article_count}-{batch_size}.json"
    return write_inputs(path, read_corpus(args.data, article_count), config, batch_size)


def plan_training(case: Case, args: argparse.Namespace) -> Iterator[tuple[str, Job]]:
    case = case._replace(corpus="varied") if case.corpus == "nyt" else case
    name = f"train-{case.config}"
    step_count = _WARM_UP_STEPS + _TIMED_STEPS
    # Each of two phases gets half of --max-steps, and the second is timed.
    skipped = step_count if case.config == "abs_amr" else 0
    options = "--config", case.config, "--data", prepare_records(case, args)
    options += "--workdir", args.output / name, "--max-steps", skipped + step_count
    options += "--set", *get_settings(case, args), "train.validate_every=100000"
    shutil.rmtree(args.output / name, ignore_errors=True)
    yield (
        name,
        Job(("benchmarks.train_job", skipped + _WARM_UP_STEPS, skipped + step_count, *options)),
    )
    for mode in _TORCH_MODES.get(case.baseline, ()):
        options = case.baseline, "--device", args.device, *mode.split()
        yield f"{name}.torch{mode.replace(' ', '')}", Job(("benchmarks.torch_baseline", *options))
    if case.config == "t5":
        size = load_config("t5").train.batch_size
        options = "train", write_t5_inputs(args, 30 * size, size), "--model", args.t5
        options += "--device", args.device, "--precision", "bfloat16"
        yield f"{name}.torch", Job(("benchmarks.t5_baseline", *options))


def plan_decoding(args: argparse.Namespace) -> Iterator[tuple[str, Job]]:
    articles = write_articles(args.output / "articles.jsonl", read_corpus(args.data, 1024))
    for model in (args.t5, *args.model):
        yield f"decode-{Path(model).name}", Job(("benchmarks.generating", model, articles))
    for batch_size in (64, 256):
        options = "decode", write_t5_inputs(args, 4 * batch_size, batch_size), "--model", args.t5
        options += "--device", args.device, "--precision", "bfloat16"
        yield (
            f"decode-{Path(args.t5).name}.torch{batch_size}",
            Job(("benchmarks.t5_baseline", *options)),
        )


def measure_error(actual_path: Path, expected_path: Path) -> float:
    """Return the largest relative error of the loss, the gradient's norm and the full gradient."""
    actual, expected = dict(np.load(actual_path)), dict(np.load(expected_path))
    errors = [abs(actual.pop(name) / expected.pop(name) - 1) for name in ("loss", "norm")]
    difference = np.linalg.norm([np.linalg.norm(actual[name] - x) for name, x in expected.items()])
    expected_norm = np.linalg.norm([np.linalg.norm(x) for x in expected.values()])
    return float(np.max([*errors, difference / expected_norm]))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.accelerator", description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--data", type=Path, help="a corpus; by default the built-in sample")
    parser.add_argument("--t5", default="google/flan-t5-small", help="a name or a directory")
    parser.add_argument("--model", nargs="+", default=[], help="runs to decode with")
    parser.add_argument("--device", default="cuda", help="PyTorch's device")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--only", nargs="+", default=[case.config for case in CASES])
    parser.add_argument(
        "--timeout", type=float, default=600, help="the compile timeout, in seconds"
    )
    return parser.parse_args()


def plan_jobs(args: argparse.Namespace) -> dict[str, Job]:
    """Return the jobs by name: PART-NAME, plus a dotted suffix for a reference or a baseline."""
    args.output.mkdir(parents=True, exist_ok=True)
    planners = [
        plan
        for part, plan in (("steps", plan_steps), ("train", plan_training))
        if part in args.parts
    ]
    cases = [case for case in CASES if case.config in args.only]

    def plan_case(case: Case) -> list[tuple[str, Job]]:
        return [job for plan in planners for job in plan(case, args)]

    with ThreadPoolExecutor() as pool:
        plans = list(pool.map(plan_case, cases))
    return dict(chain(*plans, plan_decoding(args) if "decode" in args.parts else ()))


def make_row(name: str, results: dict[str, dict], output: Path) -> tuple[Row, bool]:
    """Return the job's row, and whether its result is correct."""
    result = results[name]
    is_correct = True
    baselines = (
        baseline_result
        for key, baseline_result in results.items()
        if key.startswith(f"{name}.torch")
    )
    baseline = max(
        (baseline_result["examples_per_second"] for baseline_result in baselines), default=None
    )
    if name.startswith("step"):
        error = measure_error(output / f"{name}.npz", output / f"{name}.cpu.npz")
        details = "{step_ms:.1f} ms, {launch_count:,} launches, error {error:.1e}".format(
            **result, error=error
        )
        is_correct = error < _TOLERANCE
    elif name.startswith("train"):
        details = f"input wait {result['input_wait']:.0%}"
    else:
        same = result["same"]
        latency_ms = 1000 * result["latency_seconds"]
        details = f"{latency_ms:.0f} ms for one; {sum(same)} of {len(same)} the same alone"
    return Row(name, "examples/s", result["examples_per_second"], baseline, details), is_correct


def main() -> None:
    args = parse_arguments()
    jobs = plan_jobs(args)
    results = run_jobs(jobs, args.output, args.timeout)
    failed = []
    (args.output / "results.json").write_text(json.dumps(results))
    print(HEADER)
    for name in jobs:
        if name not in results:
            print(f"{name} did not finish: see its log in {args.output}.", file=sys.stderr)
            if ".torch" not in name:
                failed.append(name)
    for name in results:
        if not re.search(r"\.(torch|cpu)", name) and f"{name}.cpu" not in failed:
            row, is_correct = make_row(name, results, args.output)
            print(row)
            if not is_correct:
                failed.append(name)
    if failed:
        raise SystemExit(f"Incorrect or unfinished: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
