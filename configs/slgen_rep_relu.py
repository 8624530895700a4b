"""SLGen Rep+ReLU (Zhang et al. 2020, Table 2).

python -m hlgen_jax.train --config configs/slgen_rep_relu.py --data DIR
"""

from hlgen_jax.config import Experiment, SLGenConfig


def get_config() -> Experiment:
    return Experiment(model=SLGenConfig(matcher="representation", activation="relu"))
