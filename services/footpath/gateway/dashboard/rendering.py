"""Rendering the templates of the dashboard and of report.html."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from footpath.gateway.dashboard import charts, findings
from footpath.shared.wording import counted, listed

STATIC = Path(__file__).parent / "static"
PLOTLY = Path(str(files("plotly") / "package_data/plotly.min.js"))


@cache
def asset(name: str) -> str:
    """Return a style sheet or a script, for report.html to hold within itself."""
    return (PLOTLY if name == PLOTLY.name else STATIC / name).read_text("utf-8")


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(asset=asset, charts=charts, findings=findings)
_TEMPLATES.filters.update(number="{:,}".format, percent="{:.0%}".format, duration=findings.duration)
_TEMPLATES.filters.update(counted=counted, listed=listed)


def render(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(context)
