"""Choosing the column of each field of a sightings table, by its name and by its first cells."""

import re
from collections.abc import Sequence

import polars as pl

from footpath.shared.domain.clock import DAY_US
from footpath.shared.errors import InputError
from footpath.shared.questions import Question
from footpath.shared.reading.blocks import Table
from footpath.shared.reading.device_column import choose_device, names_kinds
from footpath.shared.reading.header import (
    Fields,
    Positions,
    ask_for_columns,
    check_distinct,
    looks_like_data,
    name_for_users,
)
from footpath.shared.reading.layouts import plain_name
from footpath.shared.reading.sample import CLOCK, DATE, MAC, MOMENT, Sample
from footpath.shared.reading.times import TimeRules, read_times
from footpath.shared.sighting_files.fields import START_NAMES
from footpath.shared.sighting_files.unnamed_sensors import possible_sensors

_LENGTH_IN_WORDS = r"^(?:\d+ ?(?:days?|h|hrs?|hours?|mins?|minutes?|secs?|seconds?)\b,? ?)+$"
_ZONE = r"^(?:[a-z]{1,5}|[a-z_]+/[a-z_/]+|(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?)$"


class Chooser:
    """Decides one table's `columns`, and collects the `questions` that its cells leave open."""

    def __init__(self, table: Table, fields: Fields) -> None:
        self._header, self._fields, self._sample = table.header, fields, Sample(table.sample)
        self._candidates = fields.candidates(table.header)
        self.layout = fields.layout_of(table.header)
        self.columns: Positions = fields.named(table.header)
        self.questions: list[Question] = []
        if self.layout and self.layout.refusal:
            raise InputError(f"This is a list of {self.layout.name}. {self.layout.refusal}")
        if self.layout:
            self._follow_layout()
        else:
            self._choose_by_cells()
        check_distinct(self._header, fields, self.columns)
        self._check_sensor_is_no_id()
        missing = fields.missing(self._header, self.columns)
        if "device" in missing and (self.is_quiet or self._is_known_by_login()):
            missing.remove("device")
        self._likely = self._likely_columns() if missing else {}
        if missing:
            self.questions += ask_for_columns(self._header, fields, missing, self._likely)

    @property
    def is_quiet(self) -> bool:
        """Whether the first rows are all about something else, as in a poll of an empty venue."""
        if not self.layout or not self.layout.not_a_sighting or "record_kind" not in self.columns:
            return False
        kinds = set(self._sample.cells(self.columns["record_kind"][0]))
        return all(re.fullmatch(self.layout.not_a_sighting[1], kind, re.I) for kind in kinds)

    def _is_known_by_login(self) -> bool:
        """Return True for a log of e-mail addresses that has no column like a device's."""
        if "login" not in self.columns or "device" in self._fields.chosen:
            return False
        has_addresses = self._sample.those_mostly(self._unused(), MAC)
        return self._sample.mostly(self.columns["login"][0], "@") and not has_addresses

    def _check_sensor_is_no_id(self) -> None:
        """Refuse to store devices or logins as sensors' names, which are not pseudonymised."""
        sensors = self.columns.get("sensor", [])
        ids = {*self.columns.get("device", []), *self.columns.get("login", [])}
        if ids.intersection(sensors) or self._sample.those_mostly(sensors, r"^\S+@\S+\.\w+$"):
            raise InputError(
                "The sensor's column holds devices or logins, which would then be stored as they "
                "are written. Name another under [columns]."
            )

    def _follow_layout(self) -> None:
        for field, columns in self._candidates.items():
            self.columns[field] = self._filled_first(columns)[:1]
        if self.layout and self.layout.not_a_sighting:
            kind = plain_name(self.layout.not_a_sighting[0])
            names = enumerate(map(plain_name, self._header))
            self._take("record_kind", [column for column, name in names if name == kind])
        for field, other in (("sensor_alias", "sensor"), ("received", "time")):
            if other in self._fields.chosen:
                self.columns.pop(field, None)
            if self.columns.get(field) == self.columns.get(other):
                self.columns.pop(field, None)
        if "time" in self._fields.chosen:
            self.columns.pop("delay", None)

    def _choose_by_cells(self) -> None:
        if "device" in self._candidates:
            device, question = choose_device(
                self._header, self._fields, self._sample, self._unnamed()
            )
            logins = self._candidates.get("login")
            if question or not logins or not names_kinds(self._sample, device, logins[0]):
                self.columns["device"] = [device]
            self.questions += [question] if question else []
        self._choose_time()
        self._take("sensor", self._filled_first(self._free("sensor")))
        if "sensor" in self._candidates and "sensor" in self.columns:
            sensor, others = self.columns["sensor"][0], self._free("sensor")
            aliases = [column for column in others if self._sample.group_alike(sensor, column)]
            self._take("sensor_alias", self._sample.those_mostly(aliases, MAC))
        # Some systems keep decibels over the noise under `rssi`, and dBm beside it.
        signals = self._filled_first(self._free("rssi"))
        self._take("rssi", self._sample.those_mostly(signals, "^[-\u2212]") or signals)
        for field in ("randomized", "granted", "end", "dwell", "login"):
            self._take(field, self._filled_first(self._free(field)))
        if not {"end", "dwell"} & {*self.columns, *self._fields.chosen}:
            self._take("dwell", self._sample.those_mostly(self._unnamed(), _LENGTH_IN_WORDS))
        self._check_ends_are_not_last_times()
        self._take("end_date", self._free("end_date") if "end" in self.columns else [])
        self._take("timezone", self._sample.those_mostly(self._free("timezone"), _ZONE))

    def _check_ends_are_not_last_times(self) -> None:
        """Ask if `first_seen` is the first time ever, as in a polled list of clients."""
        if "end" not in self.columns or "time" not in self.columns or "time" in self._fields.chosen:
            return
        (first, *_), (last, *_) = self.columns["time"], self.columns["end"]
        if "first" not in plain_name(self._header[first]):
            return
        times = (pl.Series(self._sample.cells(column), dtype=pl.String) for column in (first, last))
        starts, ends = (
            read_times(cells.str.to_uppercase(), TimeRules("dmy"))["us"] for cells in times
        )
        if 2 * (ends - starts > DAY_US).sum() > len(starts):
            start, end = (name_for_users(self._header, column) for column in (first, last))
            text = (
                f"Most rows last for days, so {start!r} may be the first time ever. If each row "
                "is a moment at which the device was seen, say so."
            )
            self.questions += [
                Question(text, "columns.time", end),
                Question(text, "columns.end", False),
            ]

    def unused_times(self) -> list[str]:
        """Return a note if rows are read as moments though a column may say when they end."""
        if self.layout or {"end", "dwell"} & {*self.columns, *self._fields.chosen}:
            return []
        names = [
            name_for_users(self._header, c)
            for c in self._sample.those_mostly(self._unused(), MOMENT)
        ]
        return [
            f"Rows are read as moments. If {name!r} is their end, say so under [columns]."
            for name in names[:1]
        ]

    def _choose_time(self) -> None:
        sample, named = self._sample, self._free("time")
        if {"end", "dwell"} & {*self._candidates, *self.columns}:
            # Beside a start and an end, a plain timestamp is when the row was written.
            starts = set(map(plain_name, START_NAMES.split()))
            named.sort(key=lambda column: plain_name(self._header[column]) not in starts)
        self._take("time", sample.those_mostly(named, f"{MOMENT}|{CLOCK}") or named)
        has_header = not any(map(looks_like_data, self._header))
        if "time" not in self._fields.chosen and "time" not in self.columns and has_header:
            moments = sample.those_mostly(self._unnamed(), MOMENT)
            self._take("time", moments if len(moments) == 1 else [])
        if "time" not in self.columns:
            return
        time = self.columns["time"][0]
        if len(self.columns["time"]) == 1 and sample.mostly(time, DATE):
            clocks = sample.those_mostly(self._unnamed(), CLOCK)
            if len(clocks) == 1 and "time" not in self._fields.chosen:
                self.columns |= {"date": [time], "time": clocks}
        elif len(self.columns["time"]) == 1 and not sample.mostly(time, MOMENT):
            dates = sample.those_mostly([*self._free("date"), *self._unnamed()], DATE)
            self._take("date", dates or self._free("date"))
        halves = sample.those_mostly(self._unnamed(), r"^[ap]\.? ?m\.?$")
        for field, column in zip(("am_pm", "end_am_pm"), halves, strict=False):
            self.columns[field] = [column]

    def ask_for_sensor(self) -> Question | None:
        """Return a question if the table has no sensor column by name, but one by its cells."""
        if self.layout or "sensor" in self._fields.chosen or self._fields.by_position:
            return None
        # A second column of devices is their kind or their name, unless it holds addresses.
        named = self._candidates.get("device", [])
        others = [c for c in self._unused() if c not in named or self._sample.mostly(c, MAC)]
        others = [column for column in others if column not in self._likely.values()]
        if not (columns := possible_sensors(self._header, self._sample, others)):
            return None
        name = name_for_users(self._header, columns[0])
        text = (
            f"No column is named like a sensor, but {name!r} may be one. Say so, or else pass "
            "--sensor NAME, or write sensor = false to name each file's sensor after its folder."
        )
        return Question(text, "columns.sensor", name)

    def _likely_columns(self) -> dict[str, int]:
        """Return the columns whose cells suit the required fields, to suggest in a question."""
        unused, sample = self._unused(), self._sample
        addresses = sorted(sample.those_mostly(unused, MAC), key=sample.distinct, reverse=True)
        found = {"device": addresses, "time": sample.those_mostly(unused, MOMENT)}
        found["device"] += sample.those_mostly(unused, "@") + self.columns.get("login", [])
        return {field: columns[0] for field, columns in found.items() if columns}

    def _take(self, field: str, columns: Sequence[int]) -> None:
        if columns:
            self.columns[field] = [columns[0]]

    def _filled_first(self, columns: Sequence[int]) -> list[int]:
        return sorted(columns, key=lambda column: not self._sample.filled(column))

    def _free(self, field: str) -> list[int]:
        """Return the columns that are named like a field, and not yet taken."""
        unused = set(self._unused())
        return [column for column in self._candidates.get(field, []) if column in unused]

    def _unused(self) -> list[int]:
        taken = {column for columns in self.columns.values() for column in columns}
        return [column for column in range(len(self._header)) if column not in taken]

    def _unnamed(self) -> list[int]:
        """Return the unused columns whose names fit no field."""
        named = {column for columns in self._candidates.values() for column in columns}
        return [column for column in self._unused() if column not in named]
