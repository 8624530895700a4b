"""SLGen Int+ReLU, the paper's best model (Zhang et al. 2020, Table 2).

python -m hlgen_jax.train --config configs/slgen.py --data DIR
"""

from hlgen_jax.config import Experiment, SLGenConfig


def get_config() -> Experiment:
    return Experiment(model=SLGenConfig(matcher="interaction", activation="relu"))
