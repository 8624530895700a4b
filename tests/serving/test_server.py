"""`serve`, as a process on loopback."""

import html
import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from selenium.webdriver.support.wait import WebDriverWait

from hlgen_jax import HeadlineGenerator
from hlgen_jax.data.readers.sample import sample_articles
from tests.browser import MARKUP, start_chromium
from tests.serving.server_process import (
    get_metric,
    pause_on_call,
    resume_process,
    start_server,
    wait_until_paused,
)

TEXTS = [article.text for article in sample_articles(48, seed=9)]
PAUSE_AND_CRASH = f"""
from hlgen_jax.extractive.backend import ExtractiveBackend
generate = ExtractiveBackend.generate_candidates
def generate_or_crash(self, documents, config):
    assert ["Crash", "."] not in (document.sentences[0] for document in documents)
    return generate(self, documents, config)
ExtractiveBackend.generate_candidates = generate_or_crash
{pause_on_call("ExtractiveBackend.generate_candidates", "args[1][0].sentences == [['First', '.']]")}
"""
# `run_beam_search` is called while a program is traced, with the backend's compiler lock held.
PAUSE_COMPILING_BEAM_2 = "from hlgen_jax.decoding import search" + pause_on_call(
    "search.run_beam_search", "args[3] == 2"
)


@pytest.fixture(scope="module")
def server(copier):
    with start_server(copier, before=PAUSE_COMPILING_BEAM_2) as client_and_process:
        yield client_and_process


@pytest.fixture
def client(server):
    return server[0]


def test_a_request_that_compiles_delays_no_other(server):
    client, process = server
    with ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(client.post, "/headlines", json={"text": TEXTS[0], "beam": 2})
        wait_until_paused(process)
        try:
            for options in ({}, {"explain": True}, {"max_chars": 30, "candidates": 2}):
                response = client.post("/headlines", json={"text": TEXTS[0], **options})
                assert response.json()["headline"]
            assert get_metric(client, "hlgen_queue_length") == 1
        finally:
            resume_process(process)
        assert compiling.result().json()["headline"]


@pytest.mark.skipif(sys.platform != "linux", reason="It reads thread names from /proc.")
def test_xla_has_more_threads_than_the_lanes_of_long_articles_can_hold(server):
    _, process = server
    thread_names = [path.read_text() for path in Path(f"/proc/{process.pid}").glob("task/*/comm")]
    assert sum("XLAEigen" in name for name in thread_names) >= 10


def test_concurrent_requests_are_batched_and_each_gets_the_correct_response(client, copier):
    requests = [
        {"text": text, "id": f"{index:03}", "max_words": 4 + index % 2}
        for index, text in enumerate(TEXTS)
    ]
    with ThreadPoolExecutor(24) as pool:
        responses = list(
            pool.map(lambda body: client.post("/headlines", json=body).json(), requests)
        )
    generator = HeadlineGenerator.load(copier)
    for body, response in zip(requests, responses, strict=True):
        (expected,) = generator.generate(body["text"], max_words=body["max_words"])
        assert (response["id"], response["headline"]) == (body["id"], expected.headline)
    assert get_metric(client, "hlgen_batch_size_count") < get_metric(client, "hlgen_batch_size_sum")
    assert get_metric(client, 'hlgen_requests_total{status="200"}') >= len(requests)


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"text": "Fire.", "beam": 64}, 422, "beam"),
        ({"text": "Fire.", "max_char": 9}, 422, "max_char"),
        ({"text": "Fire.", "min_words": 9, "max_words": 2}, 422, "min_words"),
        ({"text": " \ud800"}, 422, ""),
        ({"text": "..."}, 422, "no words"),
        ({}, 422, "text"),
        (b"{broken", 422, "JSON"),
        (b"\xff\xfe\xfd", 422, ""),
        (b"[" * 99_999, 422, ""),
        ({"text": "x" * 2**20}, 413, "1 MiB"),
        ([b'{"text": "', b"x" * 2**20, b'"}'], 413, "1 MiB"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_an_invalid_request_is_rejected_with_its_cause(client, body, status, message):
    content = json.dumps(body) if isinstance(body, dict) else body
    response = client.post(
        "/headlines", content=content, headers={"Content-Type": "application/json"}
    )
    assert response.status_code == status and message in response.json()["error"]


def test_check_returns_the_record_of_check_headlines(client, copier):
    headline = "Zyntra to hire 900 pilots"
    (expected,) = HeadlineGenerator.load(copier).check_headlines(TEXTS[0], headline)
    request_count = get_metric(client, "hlgen_request_seconds_count")
    actual = client.post("/check", json={"text": TEXTS[0], "headline": headline}).json()
    assert actual.pop("warnings") == list(expected.warnings)
    assert actual == pytest.approx({key: getattr(expected, key) for key in actual}, abs=2e-4)
    assert list(actual) == ["id", "headline", "score", "support_probability"]
    assert get_metric(client, "hlgen_request_seconds_count") == request_count + 1


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        ({}, 422, "headline: Field required"),
        ({"headline": "x" * 1001}, 422, "1000"),
        ({"headline": "..."}, 422, "the headline has no words"),
        ({"headline": "Fire", "beam": 2}, 422, "beam"),
        ({"headline": "Fire", "text": "x" * 2**20}, 413, "1 MiB"),
    ],
)
def test_an_invalid_check_is_rejected_with_its_cause(client, fields, status, message):
    response = client.post("/check", json={"text": TEXTS[0], **fields})
    assert response.status_code == status and message in response.json()["error"]


def test_the_server_publishes_its_schema_and_checks_the_host_header(client, hlgen):
    assert client.get("/health").json() == {"status": "ready"}
    schema = client.get("/openapi.json").json()
    for path in ("/headlines", "/check"):
        responses = schema["paths"][path]["post"]["responses"]
        assert responses.keys() == {"200", "408", "413", "422", "503"}
    for name in ("HeadlineResponse", "Candidate", "CheckResponse"):
        assert "support_probability" in schema["components"]["schemas"][name]["properties"]
    assert client.get("/health", headers={"Host": "example.org"}).status_code == 400
    assert (
        "--port"
        in hlgen("serve", "--model", "prefix", "--port", client.base_url.port).error_message
    )


def test_a_full_queue_rejects_requests_and_shutdown_completes_pending_ones():
    with (
        start_server("prefix", "--max-queue", 2, before=PAUSE_AND_CRASH) as (client, process),
        ThreadPoolExecutor(3) as pool,
    ):

        def post_article(text):
            return client.post("/headlines", json={"text": text})

        futures = [pool.submit(post_article, "First.")]
        wait_until_paused(process)
        futures += [pool.submit(post_article, text) for text in ("Crash.", "Third.")]
        while get_metric(client, "hlgen_queue_length") < 2:
            pass
        rejected = post_article("Fourth.")
        assert (rejected.status_code, rejected.headers["Retry-After"]) == (503, "1")
        assert "2 requests are waiting" in rejected.json()["error"]
        process.send_signal(signal.SIGTERM)
        resume_process(process)
        assert [future.result().status_code for future in futures] == [200, 500, 200]
        assert "Internal error" in futures[1].result().json()["error"]
        assert futures[2].result().json()["headline"] == "Third."
        assert process.wait(30) == 0


def test_the_page_shows_candidates_and_sentences_and_markup_stays_text(client):
    with start_chromium() as browser:
        browser.get(str(client.base_url))
        # HTML tags are removed from an article. Escaped ones become text that looks like markup.
        article = f"<p>{TEXTS[0][:150]}. It said {html.escape(MARKUP, quote=False)} twice.</p>"
        browser.find_element("name", "text").send_keys(article)
        browser.find_element("name", "max_chars").send_keys("30")
        browser.find_element("tag name", "button").click()
        headlines = WebDriverWait(browser, 30).until(
            lambda b: b.find_elements("class name", "headline")
        )
        assert all(0 < len(headline.text) <= 30 for headline in headlines)
        details = browser.find_element("id", "candidates").text
        assert details.count("support probability") == len(headlines) <= 3
        assert MARKUP in browser.find_element("id", "sentences").text
        assert browser.execute_script("return [window.ran, document.images.length]") == [None, 0]
        assert browser.get_log("browser") == []
