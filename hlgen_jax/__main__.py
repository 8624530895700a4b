"""`hlgen NAME`, the same as `python -m hlgen_jax.NAME`."""

from hlgen_jax import command
from hlgen_jax.check import check
from hlgen_jax.compare import compare
from hlgen_jax.decode import decode
from hlgen_jax.evaluate import evaluate
from hlgen_jax.explain import explain
from hlgen_jax.prepare import prepare
from hlgen_jax.review import review
from hlgen_jax.serve import serve
from hlgen_jax.train import train


def main(arguments: list[str] | None = None) -> None:
    """The `hlgen` command."""
    commands = prepare, train, decode, check, evaluate, compare, review, explain, serve
    command.run_command(*commands, arguments=arguments)


if __name__ == "__main__":
    main()
