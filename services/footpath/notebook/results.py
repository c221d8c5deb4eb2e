"""What an analysis gives a notebook."""

import html
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from footpath.cli.summary import summarise
from footpath.client.api import Day
from footpath.notebook.stored_venue import StoredVenue
from footpath.shared.errors import validated
from footpath.shared.schemas.api import Pattern
from footpath.shared.schemas.footfall import Footfall, FootfallQuery
from footpath.shared.schemas.report import Report


@dataclass(repr=False)
class Results:
    """As a cell's last value, it shows the report with its charts."""

    stays: pl.DataFrame
    visits: pl.DataFrame
    predictions: pl.DataFrame
    report: Report
    # What was understood of each table: the column taken for each field, and what was left out.
    receipts: str
    # report.html, a page that needs no network.
    html: str
    _venue: StoredVenue

    @classmethod
    def read(cls, folder: Path, receipts: str, venue: StoredVenue) -> Results:
        """Return the results that `footpath run` wrote to a folder."""
        report = Report.model_validate_json((folder / "report.json").read_bytes())
        times = pl.col("start", "end").str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%:z", time_unit="us")
        times = times.dt.convert_time_zone(report.settings.zone)
        chances = [
            f"p_{name}_{value}" for name, one in report.attributes.items() for value in one.values
        ]
        return cls(
            stays=_read(folder / "stays.csv", "visit", ["dwell_seconds"]).with_columns(times),
            visits=_read(folder / "visits.csv", "visit", []).with_columns(times),
            predictions=_read(folder / "predictions.csv", "visits", chances),
            report=report,
            receipts=receipts,
            html=(folder / "report.html").read_text("utf-8"),
            _venue=venue,
        )

    @property
    def patterns(self) -> list[Pattern]:
        return self.report.patterns

    def footfall(self, from_: Day = None, to: Day = None, **query: Any) -> Footfall:
        """Return the figures of these dates. `query` has `by`, `compare` and the filters."""
        return self._venue.footfall(validated(FootfallQuery, {"from": from_, "to": to} | query))

    def __repr__(self) -> str:
        return f"{self.receipts}\n\n{summarise(self.report)}"

    def _repr_html_(self) -> str:
        # In a frame of its own, the report's styles and scripts cannot reach the notebook.
        return (
            f"<details><summary>What was read</summary><pre>{html.escape(self.receipts)}</pre>"
            '</details><iframe title="footpath report" sandbox="allow-scripts" '
            f'style="width:100%;height:800px;border:0" srcdoc="{html.escape(self.html)}"></iframe>'
        )


def _unguarded(cells: pl.Expr) -> pl.Expr:
    """Drop the apostrophe that keeps a spreadsheet from running a cell."""
    return cells.str.replace(r"^'([=+\-@\t\r])", "$1")


def _read(path: Path, counts: str, decimals: list[str]) -> pl.DataFrame:
    """Read a result file. An id or a value stays text, even if it looks like a number."""
    cells = pl.read_csv(path, infer_schema=False).select(_unguarded(pl.all()))
    cells.columns = pl.select(_unguarded(pl.lit(pl.Series(cells.columns)))).to_series().to_list()
    return cells.cast({counts: pl.Int64, **dict.fromkeys(decimals, pl.Float64)})
