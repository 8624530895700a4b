"""ABS+AMR (Takase et al. 2016): ABS, then an attention-based AMR encoder beside it.

python -m hlgen_jax.train --config configs/abs_amr.py --data DIR [--init-from ABS_RUN]
"""

from hlgen_jax.config import Experiment, load_config


def get_config() -> Experiment:
    return load_config("abs", ["model.amr=attention", "train.amr_learning_rate=3"])
