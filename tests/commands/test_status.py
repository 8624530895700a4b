import pytest

from hlgen_jax import UserError
from hlgen_jax.api import evaluating


def make_error_caused_by(cause):
    error = UserError("Cannot read the checkpoint: delete it.")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (make_error_caused_by(ValueError("DATA_LOSS: bad checksum")), 2, "delete it"),
        (make_error_caused_by(ValueError("UNAVAILABLE: CURL error")), 75, "run the command again"),
        (make_error_caused_by(TimeoutError()), 75, "run the command again"),
        (ConnectionResetError("reset by peer"), 75, "reset by peer"),
        (PermissionError(13, "Permission denied"), 2, "Check the path"),
        (ZeroDivisionError(), 70, "Traceback"),
    ],
)
def test_only_a_user_error_exits_with_status_2(hlgen, monkeypatch, error, status, message):
    def raise_error(*arguments):
        raise error

    monkeypatch.setattr(evaluating, "read_headlines", raise_error)
    outcome = hlgen("evaluate", "--predictions", "a", "--references", "b")
    assert outcome.status == status and message in outcome.err
