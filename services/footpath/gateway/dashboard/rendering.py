"""The templates, and the files that pages load."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from footpath.gateway.dashboard import charts, findings

ASSET_TYPES = {
    "style.css": "text/css",
    "charts.js": "text/javascript",
    "dashboard.js": "text/javascript",
    "plotly.min.js": "text/javascript",
}


@cache
def asset(name: str) -> str:
    folder = (
        files("plotly") / "package_data"
        if name == "plotly.min.js"
        else files(__package__) / "static"
    )
    return (folder / name).read_text("utf-8")


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(asset=asset, charts=charts, findings=findings)
_TEMPLATES.filters.update(number="{:,}".format, percent="{:.0%}".format, duration=findings.duration)


def render(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(context)
