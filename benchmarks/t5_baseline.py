"""T5 in transformers and CTranslate2, on the inputs that hlgen_jax gets. It prints one JSON object.

python -m benchmarks.t5_baseline train|decode INPUTS.json [--model M] [--engine E] [--precision P]
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import torch
from transformers import T5ForConditionalGeneration

from benchmarks.exclusive import acquire_device

BEAM_SIZE = 4
WARM_UP_STEPS = 2


def pad_rows(rows: list[list[int]], fill: int = 0) -> torch.Tensor:
    """Return `rows` as one tensor on the default device, padded with `fill`."""
    width = max(map(len, rows))
    return torch.tensor([row + [fill] * (width - len(row)) for row in rows])


def time_training(name: str, workload: dict, precision: str) -> float:
    """Return examples per second. Unless `stock`, freeze the embeddings and disable dropout."""
    options = {} if workload["stock"] else {"dropout_rate": 0.0}
    device = torch.get_default_device()
    model = T5ForConditionalGeneration.from_pretrained(name, **options).to(device).train()
    for table in (model.shared, model.lm_head):
        table.requires_grad_(workload["stock"])
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, 1e-3, fused=True)
    batch_size = workload["batch"]

    def time_step(offset: int) -> float:
        start = time.perf_counter()
        inputs = pad_rows(workload["leads"][offset : offset + batch_size])
        labels = pad_rows(workload["targets"][offset : offset + batch_size], -100)
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16"):
            loss = model(inputs, inputs != 0, labels=labels, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
        return time.perf_counter() - start

    offsets = range(0, len(workload["leads"]), batch_size)
    for offset in offsets[:WARM_UP_STEPS]:
        time_step(offset)
    with acquire_device():
        return batch_size / statistics.median(map(time_step, offsets[WARM_UP_STEPS:]))


def time_decoding(name: str, workload: dict, precision: str) -> float:
    """Return headlines per second, in batches of similar length."""
    model = T5ForConditionalGeneration.from_pretrained(name, dtype=getattr(torch, precision))
    model = model.to(torch.get_default_device()).eval()
    leads = sorted(workload["leads"], key=len)
    batch_size = workload["batch"]
    model.generate(pad_rows(leads[:2]), num_beams=BEAM_SIZE, max_new_tokens=2)
    with acquire_device():
        start = time.perf_counter()
        for offset in range(0, len(leads), batch_size):
            inputs = pad_rows(leads[offset : offset + batch_size])
            model.generate(
                inputs,
                attention_mask=inputs != 0,
                num_beams=BEAM_SIZE,
                max_new_tokens=workload["max_tokens"] + 1,
                length_penalty=workload["length_penalty"],
            ).tolist()
        return len(leads) / (time.perf_counter() - start)


def time_ctranslate2_decoding(name: str, workload: dict, precision: str) -> float:
    """Return headlines per second in CTranslate2."""
    import ctranslate2

    with tempfile.TemporaryDirectory() as directory:
        ctranslate2.converters.TransformersConverter(name).convert(directory, force=True)
        subword_tokens = json.loads((Path(directory) / "shared_vocabulary.json").read_bytes())
        translator = ctranslate2.Translator(
            directory, compute_type=precision, intra_threads=torch.get_num_threads()
        )
    leads = [[subword_tokens[index] for index in lead] for lead in workload["leads"]]
    translator.translate_batch(leads[:2], max_decoding_length=2)
    start = time.perf_counter()
    translator.translate_batch(
        leads,
        max_batch_size=workload["batch"],
        beam_size=BEAM_SIZE,
        max_decoding_length=workload["max_tokens"] + 1,
        length_penalty=workload["length_penalty"],
    )
    return len(leads) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("train", "decode"))
    parser.add_argument("inputs", type=Path)
    parser.add_argument("--model", default="google/flan-t5-small")
    parser.add_argument("--engine", choices=("transformers", "ctranslate2"), default="transformers")
    parser.add_argument("--precision", choices=("float32", "bfloat16", "int8"), default="float32")
    parser.add_argument("--stock", action="store_true", help="train with transformers' defaults")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.set_default_device(args.device)
    search = time_decoding if args.engine == "transformers" else time_ctranslate2_decoding
    time_task = time_training if args.task == "train" else search
    workload = json.loads(args.inputs.read_bytes()) | {"stock": args.stock}
    speed = time_task(args.model, workload, args.precision)
    print(json.dumps({"examples_per_second": speed}))


if __name__ == "__main__":
    main()
