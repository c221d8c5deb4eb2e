"""report.html."""

from typing import Any

from jinja2 import Environment, PackageLoader

_TEMPLATES = Environment(loader=PackageLoader("footpath.gateway.pages"), autoescape=True)


def render_report(report: dict[str, Any]) -> str:
    return _TEMPLATES.get_template("report.html").render(report=report)
