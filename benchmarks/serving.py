"""Load-tests `serve` on loopback with one client and with many, all on the same machine."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measure import Row
from benchmarks.workload import read_corpus
from hlgen_jax import HeadlineGenerator

CLIENT_COUNT = 32


def _run_client(port: int, texts: Sequence[str], first_id: int, seconds: float) -> list[tuple]:
    """Return each request's text index, latency, and headline (None if its id is incorrect)."""
    connection = HTTPConnection("127.0.0.1", port)
    deadline = time.perf_counter() + seconds
    responses = []
    for request_id in count(first_id, CLIENT_COUNT):
        if (start := time.perf_counter()) > deadline:
            break
        body = json.dumps({"id": request_id, "text": texts[request_id % len(texts)]}).encode()
        connection.request("POST", "/headlines", body, {"Content-Type": "application/json"})
        record = json.load(connection.getresponse())
        headline = record.get("headline") if record.get("id") == request_id else None
        responses.append((request_id % len(texts), time.perf_counter() - start, headline))
    return responses


def benchmark_serving(data: Path | None, model: str, seconds: int) -> Iterator[Row]:
    """Time the server, and check every response against `HeadlineGenerator.generate`."""
    texts = [article.text for article in read_corpus(data, 299)]
    expected = [result.headline for result in HeadlineGenerator.load(model).generate(texts)]
    command = [sys.executable, "-m", "hlgen_jax.serve", "--model", model, "--port", "0"]
    name = Path(model).name
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            ready_line = next(line for line in server.stderr if line.startswith("Ready"))
            yield Row(f"`{name}`: `serve`, until ready", "s", time.perf_counter() - start)
            port = int(ready_line.rpartition(":")[2].strip("/\n"))
            memory = []
            latencies = [latency for _, latency, _ in _run_client(port, texts, 0, 3)]
            yield Row(
                f"`{name}`: `serve`, one client",
                "ms",
                1000 * np.median(latencies),
                details="median",
            )
            with ThreadPoolExecutor(CLIENT_COUNT) as pool:
                clients = [
                    pool.submit(_run_client, port, texts, n, seconds) for n in range(CLIENT_COUNT)
                ]
                for _ in range(6):
                    time.sleep(seconds / 6)
                    memory.append(f"{psutil.Process(server.pid).memory_info().rss / 1e6:.0f}")
        finally:
            server.terminate()
    responses = [response for client in clients for response in client.result()]
    median, p99 = 1000 * np.percentile([latency for _, latency, _ in responses], [50, 99])
    mismatch_count = sum(headline != expected[index] for index, _, headline in responses)
    details = (
        f"median {median:.0f} ms, 99th percentile {p99:.0f} ms; "
        f"{mismatch_count} of {len(responses):,} lost "
        f"or different; MB every {seconds // 6} s: {', '.join(memory)}"
    )
    yield Row(
        f"`{name}`: `serve`, {CLIENT_COUNT} clients",
        "headlines/s",
        len(responses) / seconds,
        details=details,
    )
