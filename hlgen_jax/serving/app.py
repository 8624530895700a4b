"""The API's routes, its metrics, and the page."""

from collections.abc import Collection
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import prometheus_client as prometheus
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from jinja2 import Template
from starlette.exceptions import HTTPException

from hlgen_jax.config.decoding import DecodeConfig, list_decode_options
from hlgen_jax.core.documents import Article
from hlgen_jax.core.errors import UserError
from hlgen_jax.decoding.generator import HeadlineGenerator
from hlgen_jax.serving.batcher import Batcher, QueueFull
from hlgen_jax.serving.jobs import Operation
from hlgen_jax.serving.messages import (
    CheckRequest,
    CheckResponse,
    ErrorResponse,
    GenerationRequest,
    HeadlineRequest,
    HeadlineResponse,
    get_http_bounds,
)
from hlgen_jax.serving.middleware import LimitMiddleware, make_json_response

_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; connect-src 'self'; "
    "img-src data:; frame-ancestors 'none'"
)
# Compiled programs are never evicted, so requests may use only so many combinations of the options
# that recompile, including the model's defaults.
_MAX_PROGRAM_VARIANTS = 8
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorResponse} for status in (408, 413, 422, 503)
}


def _describe_validation_error(error: RequestValidationError) -> str:
    detail = error.errors()[0]
    if detail["type"] in ("json_invalid", "model_attributes_type") or len(detail["loc"]) < 2:
        return 'Send a JSON object such as {"text": "..."}, as Content-Type: application/json.'
    return f"{str(detail['loc'][1])[:100]}: {detail['msg']}."


def _admit_program_variant(config: DecodeConfig, variants: set[tuple[object, ...]]) -> None:
    """Add the values that `config` compiles for to `variants`, or raise if there are too many."""
    names = [name for name, (_, info) in list_decode_options().items() if info.recompiles]
    variant = tuple(getattr(config, name) for name in names)
    if variant not in variants and len(variants) >= _MAX_PROGRAM_VARIANTS:
        raise UserError(
            f"The server has reached its limit of {_MAX_PROGRAM_VARIANTS} combinations of "
            f"{', '.join(names)}: omit those options, or repeat values that were accepted."
        )
    variants.add(variant)


def _render_page() -> str:
    """Return the page, with an input for each decode option that has a `form_label`."""
    inputs = [
        (name, info, *get_http_bounds(name))
        for name, (_, info) in list_decode_options().items()
        if info.form_label
    ]
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    return Template(template, autoescape=True).render(inputs=inputs)


def make_app(generator: HeadlineGenerator, max_queue: int, hosts: Collection[str] = ()) -> FastAPI:
    """Return the service for a `generator` whose `programs.may_compile` is false.

    Without `hosts` it answers under any name.
    """
    # The pages that show OpenAPI would fetch their scripts from other hosts.
    app = FastAPI(title="hlgen_jax", version=version("hlgen-jax"), docs_url=None, redoc_url=None)
    registry = prometheus.CollectorRegistry()
    prometheus.ProcessCollector(registry=registry)
    sizes = prometheus.Histogram(
        "hlgen_batch_size",
        "Articles searched at once.",
        buckets=[2**n for n in range(7)],
        registry=registry,
    )
    batcher = Batcher(generator, max_queue, sizes.observe)
    program_variants: set[tuple[object, ...]] = set()
    _admit_program_variant(generator.config.decode, program_variants)
    queue = prometheus.Gauge("hlgen_queue_length", "Requests that wait.", registry=registry)
    queue.set_function(lambda: batcher.waiting_count)
    app.add_middleware(LimitMiddleware, hosts=hosts, registry=registry)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        return make_json_response({"error": _describe_validation_error(error)}, 422)

    @app.exception_handler(HTTPException)
    async def handle_http_error(request: Request, error: HTTPException) -> Response:
        # FastAPI has 400 for a body that is not even text.
        return make_json_response(
            {"error": error.detail}, 422 if error.status_code == 400 else error.status_code
        )

    @app.exception_handler(Exception)
    async def handle_internal_error(request: Request, error: Exception) -> Response:
        # Starlette raises `error` again, and uvicorn then logs it and closes the connection.
        return make_json_response({"error": "Internal error: see the server's log."}, 500)

    async def submit_job(
        request: Request, operation: Operation, article: Article, options: dict[str, Any]
    ) -> Response:
        client = request.client.host if request.client else ""
        try:
            config = generator.resolve_options(**options)
            _admit_program_variant(config, program_variants)
            record = await batcher.submit(article, config, operation, client)
        except UserError as error:
            return make_json_response({"error": str(error)}, 422)
        except QueueFull:
            return make_json_response(
                {"error": f"{max_queue} requests are waiting: try again."}, 503
            )
        return make_json_response(record, 422 if "error" in record else 200)

    @app.post(
        "/headlines", name="headlines", response_model=HeadlineResponse, responses=_ERROR_RESPONSES
    )
    async def create_headline(body: HeadlineRequest, request: Request) -> Response:  # type: ignore[valid-type]
        """Write a headline for one article."""
        message: GenerationRequest = body
        options = message.model_dump(include=set(list_decode_options()))
        operation: Operation = "explain" if message.explain else "generate"
        return await submit_job(request, operation, message.to_article(), options)

    @app.post("/check", name="check", response_model=CheckResponse, responses=_ERROR_RESPONSES)
    async def check_headline(body: CheckRequest, request: Request) -> Response:
        """Check a given headline against its article."""
        return await submit_job(request, "check", body.to_article(body.headline), {})

    @app.get("/health", name="health")
    async def get_health() -> dict[str, str]:
        """The server listens only once the model is compiled."""
        return {"status": "ready"}

    @app.get("/metrics", name="metrics", response_class=Response)
    async def get_metrics() -> Response:
        """Return the metrics in Prometheus's format."""
        return Response(
            prometheus.generate_latest(registry), media_type=prometheus.CONTENT_TYPE_LATEST
        )

    def add_static_route(path: str, content: str | bytes, media_type: str) -> None:
        headers = {"Content-Security-Policy": _PAGE_POLICY}
        app.get(path, include_in_schema=False)(lambda: Response(content, 200, headers, media_type))

    add_static_route("/", _render_page(), "text/html")
    script = files(__package__).joinpath("page.js").read_bytes()
    add_static_route("/page.js", script, "text/javascript")
    return app
