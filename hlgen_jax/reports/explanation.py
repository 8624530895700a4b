"""`explain`'s report: one HTML file with its plots embedded."""

from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from hlgen_jax.core.documents import Headline
from hlgen_jax.core.explanations import Explanation
from hlgen_jax.reports.outputs import open_stream
from hlgen_jax.reports.plots import draw_plots, render_image


def build_section(result: Headline, explanation: Explanation | None) -> dict[str, Any]:
    """Return the template's variables for one article."""
    if explanation is None:
        return {"result": result, "plots": {}, "pngs": {}}
    has_centrality = explanation.centrality is not None
    sentences = (
        explanation.list_weighted_sentences(explanation.centrality)
        if has_centrality
        else explanation.list_sentence_importances()
    )
    plots = draw_plots(explanation)
    return {
        "result": result,
        "plots": plots,
        "pngs": {name: render_image(figure, "png") for name, figure in plots.items()},
        "learned": explanation.edges is not None,
        "shaded_by": "centrality" if has_centrality else "attention",
        "sentences": sentences,
        "max_weight": max(weight for _, weight in sentences) or 1,
    }


def render_report(model: str, sections: Sequence[dict[str, Any]]) -> str:
    """Return the HTML page. All text from an article is escaped."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    template = files(__package__).joinpath("explanation.html").read_text("utf-8")
    return environment.from_string(template).render(model=model, sections=sections)


def save_plots(
    sections: Sequence[dict[str, Any]], directory: Path, image_format: str, inputs: Sequence[Path]
) -> None:
    """Save each plot of `sections` as `NUMBER-NAME.png` or `.svg`, never replacing `inputs`."""
    for number, section in enumerate(sections, 1):
        for name, figure in section["plots"].items():
            image = section["pngs"][name] if image_format == "png" else render_image(figure, "svg")
            with open_stream(directory / f"{number}-{name}.{image_format}", inputs) as file:
                file.write(image)
