"""Runs `serve` in a subprocess, on loopback."""

import re
import subprocess
from contextlib import contextmanager

import httpx

from tests.tiny import build_command


@contextmanager
def start_server(model, *options, before=""):
    """Yield an HTTP client and the process. `before` is Python code that the process runs first."""
    arguments = build_command(["serve", "--model", model, "--port", 0, *options], before)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, text=True, **pipes) as process:
        try:
            ready_line = next(line for line in process.stderr if line.startswith("Ready"))
            address = re.search(r"http://127\.0\.0\.1:\d+", ready_line)[0]
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield client, process
        finally:
            process.kill()


def pause_on_call(target, condition):
    """Return code that makes `target` print "paused" and read a line when `condition` holds."""
    return f"""
original = {target}
def call_after_pause(*args, **kwargs):
    if {condition}:
        print("paused", flush=True)
        input()
    return original(*args, **kwargs)
{target} = call_after_pause
"""


def wait_until_paused(process):
    assert process.stdout.readline() == "paused\n"


def resume_process(process):
    print(file=process.stdin, flush=True)


def get_metric(client, name):
    return float(re.search(rf"^{re.escape(name)} (\S+)", client.get("/metrics").text, re.M)[1])
