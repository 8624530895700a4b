"""SLGen_DW+ADG: a discourse graph instead of a learned one (Zhang et al. 2020, Table 3).

python -m hlgen_jax.train --config configs/ablations/slgen_adg.py --data DIR
"""

from hlgen_jax.config import Experiment, SLGenConfig


def get_config() -> Experiment:
    model = SLGenConfig(matcher="none", discourse_scores=False, discourse_graph=True)
    return Experiment(model=model)
