import jax.numpy as jnp
import pytest

from hlgen_jax.runtime import xla
from hlgen_jax.training.step_queue import StepQueue


@pytest.mark.parametrize(("platform", "delay"), [("cpu", 1), ("tpu", 4)])
def test_every_step_is_checked_after_a_delay_and_logged_with_its_metrics(platform, delay):
    checked, logged = [], {}

    def check_metrics(metrics, step):
        checked.append(step)
        return metrics

    with xla.use_target(xla.Target(platform)):
        queue = StepQueue(check_metrics, logged.__setitem__)
    for step in range(1, 8):
        queue.append(step, {"loss": (jnp.float32(4 * step), jnp.int32(2))})
        if step % 3 == 0:
            queue.log_when_ready({"epoch": step / 10})
    assert checked == list(range(1, 8 - delay))
    assert queue.drain() == {"loss": 14}
    assert checked == list(range(1, 8))
    assert logged == {3: {"loss": 6, "epoch": 0.3}, 6: {"loss": 12, "epoch": 0.6}}
