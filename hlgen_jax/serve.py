"""`serve`: headlines over HTTP."""

from importlib.util import find_spec
from typing import Annotated

from typer import Option

from hlgen_jax import command
from hlgen_jax.core.errors import UserError


def serve(
    model: command.Model,
    host: Annotated[
        str, Option(help="The address to listen on. There is no authentication.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    max_queue: Annotated[int, Option(min=1, help="Requests that may wait. More get 503.")] = 256,
    allow_host: Annotated[
        list[str] | None, Option(help="On loopback, another name that a proxy sends as Host.")
    ] = None,
    extensions: command.Extensions = None,
) -> None:
    """Answer POST /headlines, and show a page to try the model on."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise UserError("serve needs its extra: run pip install 'hlgen-jax[serve]'.")
    from hlgen_jax.serving.server import run_server

    command.load_extension_files(extensions)
    run_server(model, host, port, max_queue, allow_host or ())


if __name__ == "__main__":
    command.run_command(serve)
