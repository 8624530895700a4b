import jax
import jax.numpy as jnp
import pytest

from hlgen_jax.training.cost_model import estimate_cost
from hlgen_jax.training.hlo import parse_program

PROGRAM = """
%update (buffer: f32[ROWS,256], row: f32[1,256], index: s32[]) -> f32[ROWS,256] {
  %buffer = f32[ROWS,256]{1,0} parameter(0)
  %row = f32[1,256]{1,0} parameter(1)
  %index = s32[] parameter(2)
  ROOT %written = f32[ROWS,256]{1,0} dynamic-update-slice(%buffer, %row, %index, %index)
}

%body (carry: (f32[ROWS,256], f32[1,256], s32[])) -> (f32[ROWS,256], f32[1,256], s32[]) {
  %carry = (f32[ROWS,256]{1,0}, f32[1,256]{1,0}, s32[]) parameter(0)
  %a = f32[ROWS,256]{1,0} get-tuple-element(%carry), index=0
  %b = f32[1,256]{1,0} get-tuple-element(%carry), index=1
  %c = s32[] get-tuple-element(%carry), index=2
  %fused = f32[ROWS,256]{1,0} fusion(%a, %b, %c), kind=kLoop, calls=%update
  %copied = f32[1,256]{1,0} copy(%b)
  ROOT %next = (f32[ROWS,256]{1,0}, f32[1,256]{1,0}, s32[]) tuple(%fused, %copied, %c)
}

ENTRY %main (initial: (f32[ROWS,256], f32[1,256], s32[]), gradient: bf16[1000]) -> bf16[1000] {
  %initial = (f32[ROWS,256]{1,0}, f32[1,256]{1,0}, s32[]) parameter(0)
  %gradient = bf16[1000]{0} parameter(1)
  %loop = (f32[ROWS,256]{1,0}, f32[1,256]{1,0}, s32[]) while(%initial), condition=%test, body=%body, backend_config={"known_trip_count":{"n":"10"}}
  %started = bf16[1000]{0} all-reduce-start(%gradient), to_apply=%add
  ROOT %sum = bf16[1000]{0} all-reduce-done(%started)
}
"""  # noqa: E501


def estimate_program(row_count=10, device_count=8):
    return estimate_cost(parse_program(PROGRAM.replace("ROWS", str(row_count))), device_count)


def test_loop_kernels_count_once_for_each_iteration():
    cost = estimate_program()
    assert (cost.launch_count, cost.host_sync_count) == (10 * 2 + 1, 0)


def test_all_reduce_sends_the_array_twice_around_the_ring():
    assert estimate_program(device_count=8).exchanged_bytes == 2 * 2000 * 7 / 8


def test_in_place_update_costs_only_the_updated_row():
    assert estimate_program(row_count=10**6).seconds == pytest.approx(estimate_program().seconds)


def test_traced_trip_count_is_a_host_synchronization():
    def repeat(x, count):
        return jax.lax.fori_loop(0, count, lambda _, x: jnp.tanh(x @ x), x)

    compiled = jax.jit(repeat).lower(jnp.ones((256, 256)), 3).compile()
    assert estimate_cost(parse_program(compiled.as_text()), 1).host_sync_count == 1
