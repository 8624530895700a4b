"""ABS+AMR(w/o attn) (Takase et al. 2016): the root's state replaces attention.

python -m hlgen_jax.train --config configs/abs_amr_no_attention.py --data DIR [--init-from ABS_RUN]
"""

from hlgen_jax.config import Experiment, load_config


def get_config() -> Experiment:
    return load_config("abs", ["model.amr=root", "train.amr_learning_rate=1.5"])
