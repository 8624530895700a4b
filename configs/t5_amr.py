"""`t5`, with the AMR encoder of Takase et al. 2016 over the article's opening.

python -m hlgen_jax.train --config configs/t5_amr.py --data DIR --max-minutes 15
"""

from hlgen_jax.config import Experiment, load_config


def get_config() -> Experiment:
    return load_config("t5", ["model.structure=amr"])
