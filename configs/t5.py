"""Fine-tune a pretrained T5: flan-t5-small, unless --set model.name gives another.

python -m hlgen_jax.train --config configs/t5.py --data DIR --max-minutes 15
"""

from hlgen_jax.config import DecodeConfig, Experiment, T5Config, TextConfig, TrainConfig


def get_config() -> Experiment:
    return Experiment(
        model=T5Config(),
        text=TextConfig(prompt="Headline: {}", max_pieces=96),
        train=TrainConfig(
            optimizer="adamw",
            batch_size=16,
            learning_rate=7e-4,
            schedule="trapezoid",
            select="probability",
            clip_norm=1.0,
            epochs=3,
            patience=1000,
            buckets=1,
        ),
        decode=DecodeConfig(max_tokens=31, length_penalty=0.7, batch_size=16, precision="auto"),
    )
