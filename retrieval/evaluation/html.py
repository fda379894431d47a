"""A report as one self-contained page, or as a table for the terminal."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, TemplateNotFound

from retrieval.errors import InvalidInput
from retrieval.evaluation import charts


def render(report: Mapping[str, Any]) -> str:
    """Each kind of report has a template of its name. Pages hold no script and fetch nothing."""
    try:
        template = _templates().get_template(f"{report['kind']}.html")
    except TemplateNotFound:
        raise InvalidInput(f"Unknown kind of report {report['kind']!r}. Upgrade nearfold.") from None
    return template.render(report=report)


def summary(report: Mapping[str, Any]) -> tuple[str, list[str], list[list[str]]]:
    """The verdict and the notes that qualify it, the column names, and a row of text for each system."""
    measures = list(report["systems"][0]["measures"])
    rows = [
        [system["name"], *(_figure(system["measures"][measure]) for measure in measures)]
        for system in report["systems"]
    ]
    models = [f"Model {model['version']}: {_training(model)}." for model in report.get("models", ())]
    return "\n".join([report["verdict"], *models, *report.get("notes", ())]), ["System", *measures], rows


def _figure(measure: Mapping[str, float]) -> str:
    return f"{measure['mean']:.3f} ±{_margin(measure):.3f}"


def _margin(measure: Mapping[str, float]) -> float:
    # One side may have been cut at 0 or 1.
    return max(measure["high"] - measure["mean"], measure["mean"] - measure["low"])


def _training(model: Mapping[str, Any]) -> str:
    forms = {"preset": "{} preset", "sample": "trained on {:,} documents", "seed": "seed {}"}
    return ", ".join(form.format(model[doc]) for doc, form in forms.items() if model[doc] is not None)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("retrieval.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(curves=charts.curves, learning=charts.learning, scatter=charts.scatter)
    templates.filters.update(
        margin=_margin,
        training=_training,
        thousands="{:,}".format,
        signed=lambda value: f"{value:+.3f}".replace("-", "−"),
    )
    return templates
