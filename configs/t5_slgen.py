"""`t5`, with SLGen's sentence graph over the full article (Zhang et al. 2020).

python -m hlgen_jax.train --config configs/t5_slgen.py --data DIR --max-minutes 15
"""

from hlgen_jax.config import Experiment, load_config


def get_config() -> Experiment:
    return load_config("t5", ["model.structure=slgen", "train.buckets=2"])
