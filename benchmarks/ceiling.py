"""This machine's peak matmul throughput, and the fraction of it that a training step achieves.

The counts cover matmuls over non-padding tokens: a multiply-add is 2 operations, and 6 with its two
gradients. Padding, recomputation and elementwise work lower the reported utilization.
"""

import json
from functools import cache

import jax

from benchmarks import workload
from benchmarks.measure import Row, measure_seconds, run_module
from hlgen_jax.ops.matmul import dot
from hlgen_jax.runtime import xla

_WORDS, _SENTENCES = workload.SENTENCES * workload.SENTENCE_WORDS, workload.SENTENCES
# A third of a batch's words are distinct, at most. The GCN and the decoder follow.
_SLGEN = 2 * 300 * 900 * _WORDS * (1 + 1 / 3)
_SLGEN += _SENTENCES * (800 * 300 + 2 * 300 * 300 + 3 * _SENTENCES * 300)
_SLGEN += (workload.HEADLINE_WORDS + 1) * (3 * 300 * 900 + 300 * 10_000)
_TARGETS, _TITLE_WORDS = workload.PAIR_TITLE_WORDS + 1, 69_000
_ABS = _TARGETS * 600 * (1000 + _TITLE_WORDS)
_AMR = _TARGETS * 200 * (1000 + _TITLE_WORDS) + workload.PAIR_NODES * 450 * 800
# For one example. The cosines are symmetric, so they have one gradient, and ABS is frozen.
OPERATIONS = {
    "slgen": 6 * _SLGEN + _WORDS**2 * (4 * 600 + 6 * 172),
    "slgen_rep_relu": 6 * (_SLGEN + _SENTENCES * 800 * (800 + _SENTENCES)),
    "abs": 6 * _ABS,
    "abs_amr": 2 * _ABS + 6 * _AMR,
}


def count_t5_operations(lead: float, target: float) -> float:
    """Return the operations for one example of flan-t5-small with a frozen output layer."""
    attention, feed_forward = 512 * 384, 3 * 512 * 1024
    encoder = lead * (6 * attention + feed_forward + 2 * lead * 384)
    decoder = target * (6 * attention + feed_forward + 2 * (lead + target) * 384)
    return 6 * 8 * (encoder + decoder) + 4 * target * 512 * 32_000


@cache
def measure_ceilings() -> dict[str, float]:
    """Return the operations per second in each natively supported precision."""
    return json.loads(run_module("benchmarks.ceiling").output)


def describe_utilization(operations: float, speed: float) -> str:
    """Format the fraction of peak throughput that `speed` examples per second achieve."""
    return f"{operations * speed / max(measure_ceilings().values()):.0%} of the ceiling"


def list_ceiling_rows() -> list[Row]:
    return [
        Row(f"A large matmul in {name}", "GFLOP/s", x / 1e9)
        for name, x in measure_ceilings().items()
    ]


def _measure_matmul_throughput(dtype: str) -> float:
    size = 3072 if jax.default_backend() == "cpu" else 16_384  # Far above launch overhead.
    x = jax.random.normal(jax.random.key(0), (size, size), dtype)
    multiply = xla.jit(lambda a, b: dot(a, b, a.dtype))
    seconds = min(measure_seconds(lambda: multiply(x, x).block_until_ready()) for _ in range(8))
    return 2 * size**3 / seconds


if __name__ == "__main__":
    precisions = dict.fromkeys(("float32", str(xla.get_compute_dtype("auto"))))
    print(json.dumps({dtype: _measure_matmul_throughput(dtype) for dtype in precisions}))
