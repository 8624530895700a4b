"""SLGen Int+Max (Zhang et al. 2020, Table 2).

python -m hlgen_jax.train --config configs/slgen_int_max.py --data DIR
"""

from hlgen_jax.config import Experiment, SLGenConfig


def get_config() -> Experiment:
    # Under top-k, the spatial GRU's scores stay near zero unless their spread is fixed.
    model = SLGenConfig(matcher="interaction", activation="top_k", score_spread=0.1)
    return Experiment(model=model)
