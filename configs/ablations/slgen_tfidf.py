"""SLGen_DW+tfidf: the tf-idf graph instead of a learned one (Zhang et al. 2020, Table 3).

python -m hlgen_jax.train --config configs/ablations/slgen_tfidf.py --data DIR
"""

from hlgen_jax.config import Experiment, SLGenConfig


def get_config() -> Experiment:
    return Experiment(model=SLGenConfig(matcher="none", discourse_scores=False, tfidf_graph=True))
