"""Times one model's `generate` in a separate process, and prints one JSON object.

python -m benchmarks.generating MODEL ARTICLES.jsonl [PRECISION]
"""

import json
import statistics
import sys
from functools import partial
from pathlib import Path

from benchmarks.exclusive import acquire_device
from benchmarks.measure import measure_seconds
from hlgen_jax import HeadlineGenerator

# A slow model is timed on fewer articles.
_TARGET_SECONDS = 5
_MIN_ARTICLES = 128


def main(model: str, source: str, precision: str | None = None) -> None:
    texts = [json.loads(line)["text"] for line in Path(source).read_text().splitlines()]
    generator = HeadlineGenerator.load(model)
    generate = partial(generator.generate, precision=precision)
    trial_seconds = measure_seconds(lambda: generate(texts[:_MIN_ARTICLES]))
    trial_seconds -= generator.backend.programs.compilation_seconds
    texts = texts[: max(_MIN_ARTICLES, int(_TARGET_SECONDS * _MIN_ARTICLES / trial_seconds))]
    batched = generate(texts)  # This and the next line compile.
    unbatched = [generate(text)[0] for text in texts[:50]]
    with acquire_device():
        metrics = {
            "count": len(texts),
            "examples_per_second": len(texts) / measure_seconds(lambda: generate(texts)),
            "latency_seconds": statistics.median(
                measure_seconds(partial(generate, text)) for text in texts[:20]
            ),
            "same": [a.headline == b.headline for a, b in zip(unbatched, batched, strict=False)],
        }
    print(json.dumps(metrics))


if __name__ == "__main__":
    main(*sys.argv[1:])
