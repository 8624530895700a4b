"""`slgen_copy` with the AMR encoder of Takase et al. 2016 over the article's opening.

python -m hlgen_jax.train --config configs/slgen_copy_amr.py --data DIR --max-minutes 15
"""

from hlgen_jax.config import Experiment, load_config


def get_config(articles: int = 0) -> Experiment:
    return load_config("slgen_copy", ["model.amr=true"], articles)
