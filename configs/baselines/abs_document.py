"""ABS on full documents, with SLGen's data and vocabularies (Zhang et al. 2020, Table 4).

python -m hlgen_jax.train --config configs/baselines/abs_document.py --data DIR
"""

from dataclasses import replace

from hlgen_jax.config import Experiment, load_config


def get_config() -> Experiment:
    sentences = load_config("abs")
    train = replace(sentences.train, epochs=15, buckets=5)
    return Experiment(model=sentences.model, train=train)
