import signal

import pytest

from hlgen_jax.training import clock as clock_module
from hlgen_jax.training.progress import list_graph_warnings


@pytest.fixture
def advance_time(monkeypatch):
    class MockTime:
        now = 0.0

        def monotonic(self):
            return self.now

        def __call__(self, seconds):
            self.now += seconds

    monkeypatch.setattr(clock_module, "time", MockTime())
    return clock_module.time


def test_throughput_excludes_pauses(advance_time):
    clock = clock_module.Clock()
    with clock.pause("compilation"):
        advance_time(100)
    advance_time(2)
    clock.record_step(64, input_wait_seconds=0.5)
    assert clock.collect_throughput_metrics() == {"examples_per_second": 32, "input_wait": 0.25}


def test_time_is_reserved_for_the_last_validation(advance_time):
    clock = clock_module.Clock(deadline=600)
    with clock.pause("validation"):
        advance_time(40)
    while not clock.must_stop():
        advance_time(1)
        clock.record_step(1, 0)
    assert 80 < clock.get_remaining_seconds() < 120
    assert clock.has_time("validation")
    advance_time(clock.get_remaining_seconds() - 30)
    assert not clock.has_time("validation")


def test_data_preparation_is_not_timed_as_a_step(advance_time):
    clock = clock_module.Clock(deadline=600)
    advance_time(200)
    clock.start_timing()
    advance_time(1)
    clock.record_step(1, 0)
    advance_time(300)
    assert not clock.must_stop()


def test_the_used_fraction_reaches_one_when_the_run_must_stop(advance_time):
    clock = clock_module.Clock(deadline=600)
    fractions = []
    while not clock.must_stop():
        advance_time(1)
        clock.record_step(1, 0)
        fractions.append(clock.get_used_fraction())
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert fractions[len(fractions) // 2] == pytest.approx(0.5, abs=0.01)
    assert clock_module.Clock().get_used_fraction() == 0


def test_a_second_sigint_reaches_the_callers_handler(monkeypatch):
    monkeypatch.setattr(clock_module.COMMAND_MODE, "is_set", lambda: False)
    clock = clock_module.Clock()
    previous_handler = signal.getsignal(signal.SIGINT)
    with clock.handle_stop_signals():
        signal.raise_signal(signal.SIGINT)
        assert clock.must_stop()
        assert signal.getsignal(signal.SIGINT) == previous_handler


def test_a_collapsed_graph_produces_warnings():
    assert not list_graph_warnings({"valid_edge_density": 0.5, "valid_sentence_spread": 0.3})
    edge_warning, spread_warning = list_graph_warnings(
        {"valid_edge_density": 0, "valid_sentence_spread": 0.001}
    )
    assert "lost its edges" in edge_warning and "alike" in spread_warning
