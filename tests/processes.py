"""Runs commands in subprocesses, as one host or as several over loopback."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager

from tests.tiny import build_command


@contextmanager
def start_job(
    arguments, count=1, devices=1, before="", environment=None, get_host_arguments=lambda index: ()
):
    """Yield the `count` processes of a job. `get_host_arguments(index)` extends `arguments`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    variables = os.environ | (environment or {}) | {"JAX_NUM_CPU_DEVICES": str(devices)}
    variables |= {"HLGEN_COORDINATOR": address, "HLGEN_PROCESSES": str(count)}
    with ExitStack() as stack:
        processes = []
        for index in range(count):
            log = stack.enter_context(tempfile.TemporaryFile("a+"))
            process = subprocess.Popen(
                build_command([*arguments, *get_host_arguments(index)], before),
                env=variables | {"HLGEN_PROCESS_ID": str(index)},
                stdout=log,
                stderr=log,
            )
            process.log = log
            stack.enter_context(process)
            stack.callback(process.kill)
            processes.append(process)
        yield processes


def wait_for_exit(processes, expected_status=0):
    """Check that every process exits with `expected_status`, and return their logs."""
    statuses = [process.wait(600) for process in processes]
    logs = []
    for process in processes:
        process.log.seek(0)
        logs.append(process.log.read())
    assert statuses == [expected_status] * len(processes), "\n".join(logs)
    return logs


def run_job(arguments, status=0, **options):
    with start_job(arguments, **options) as processes:
        return wait_for_exit(processes, status)


def run_commands(commands, before="", **options):
    """Run `commands` in order in one process, which imports the package once. Return its log."""
    *initial, last = ([str(argument) for argument in arguments] for arguments in commands)
    program = f"""{before}
from hlgen_jax.__main__ import main
for arguments in {initial!r}:
    try:
        main(arguments)
    except SystemExit as stop:
        if stop.code:
            raise
"""
    return run_job(last, before=program, **options)[0]


def wait_until(condition, processes):
    while not condition():
        assert all(process.poll() is None for process in processes), wait_for_exit(processes, None)
        time.sleep(0.01)
