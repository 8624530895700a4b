"""User-facing exceptions, and helpers that classify and format errors."""

from collections.abc import Iterator

# The status codes that prefix a transient error's message in TensorStore and the JAX runtime.
_TRANSIENT_STATUS_CODES = "UNAVAILABLE", "DEADLINE_EXCEEDED", "ABORTED", "CANCELLED"


class UserError(Exception):
    """An error that the user can fix. The message is one line: the cause, then a hint."""


class DivergenceError(UserError):
    """The training loss or its gradient is NaN or infinite."""


def iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error`, then each exception in its `__cause__` chain."""
    while error is not None:
        yield error
        error = error.__cause__


def find_connection_error(error: BaseException) -> BaseException | None:
    """Return the first network or remote-host error in the cause chain of `error`, if any."""
    for cause in iterate_causes(error):
        http_status = getattr(cause, "code", None)
        if (
            isinstance(cause, TimeoutError | ConnectionError)
            or type(cause).__module__.startswith(("aiohttp.", "requests."))
            or (isinstance(http_status, int) and (http_status == 429 or http_status >= 500))
            or str(cause).startswith(_TRANSIENT_STATUS_CODES)
        ):
            return cause
    return None


def format_error(error: UserError | OSError) -> str:
    """Return the one-line message to show the user for `error`."""
    if isinstance(error, UserError):
        return str(error)
    path_suffix = f": {error.filename}" if error.filename else ""
    return f"{error.strerror or error}{path_suffix}. Check the path, permissions and free space."


def describe_cause(error: BaseException) -> str:
    """Return the truncated first line of a third-party error's message, or its type name."""
    return str(error).partition("\n")[0].partition(" [")[0][:300] or type(error).__name__
