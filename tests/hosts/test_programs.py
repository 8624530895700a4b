import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hosts.programs import find_collectives


def test_the_step_lowers_for_tpu_and_cuda_and_has_no_collective_in_a_loop(corpus):
    cases = "slgen:false", "slgen:true", "abs_amr:false", "abs_amr:true", "slgen_copy_amr:true"
    process = subprocess.run(
        [sys.executable, "-m", "tests.hosts.programs", corpus, *cases],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "4"},
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        check=True,
    )
    programs = json.loads(process.stdout)
    for case in cases:
        program = programs[case]
        assert program["exported"] == [["tpu", "cuda"], 4], case
        assert program["micro_batches"] > 1 and program["loop_count"] > 2, case
        assert "all-reduce" in program["collectives"], case
        assert not program["collectives_in_loops"], case
        assert ("reduce-scatter" in program["collectives"]) == case.endswith(":true"), case
        assert not program["sends_concepts"], case  # SGD sends only the rows that were read.
    assert programs["slgen:false"]["state_fraction"] == pytest.approx(1, abs=0.02)
    assert programs["slgen:true"]["state_fraction"] == pytest.approx(0.25, abs=0.02)


def test_a_collective_is_detected_at_any_depth_in_a_loop():
    hlo = """
%deep (a: f32[]) -> f32[] {
  ROOT %sum = f32[] all-reduce(%a), to_apply=%add
}
%step (a: f32[]) -> f32[] {
  ROOT %call = f32[] call(%a), to_apply=%deep
}
%test (a: f32[]) -> pred[] {
  ROOT %yes = pred[] constant(true)
}
ENTRY %main (a: f32[]) -> f32[] {
  %all = f32[] all-gather(%a)
  ROOT %loop = f32[] while(%all), condition=%test, body=%step
}
"""
    assert find_collectives(hlo) == (["all-gather", "all-reduce"], 1, ["all-reduce"])
