"""Choosing the column of each field of a sightings table, by its name and by its first cells."""

import re
from collections.abc import Sequence

from footpath.shared.errors import InputError
from footpath.shared.questions import Question
from footpath.shared.reading.blocks import Table
from footpath.shared.reading.device_column import choose_device
from footpath.shared.reading.header import (
    Fields,
    Positions,
    ask_for_columns,
    check_distinct,
    looks_like_data,
    name_for_users,
)
from footpath.shared.reading.layouts import plain_name
from footpath.shared.reading.sample import MAC, Sample
from footpath.shared.sighting_files.fields import START_NAMES

_CLOCK = r"^\d{1,2}[:h]\d\d(?::\d\d(?:[.,]\d+)?)?[ a-z.]*(?:[+-][\d:]+)?$"
_DATE = r"^(?:\d{1,4}[-/. ]+\w+[-/. ]+\d{1,4}|20\d{6})(?:[ t]00:00:00[.0]*)?$"
# A Unix time, or a date with a time of day.
_MOMENT = (
    r"^[12]\d{9}(?:\d{2,4}|\d{6}|\d{9})?(?:[.,]\d+)?$"
    r"|\d{4}.*\d:\d\d|\d:\d\d.*\d{4}|\d[-/.]\d\d?[-/.]\d+[ t,]+\d\d?[:h.]\d\d"
)
_NUMBER = r"^[-+]?[\d.,]+$"
_ZONE = r"^(?:[a-z]{1,5}|[a-z_]+/[a-z_/]+|(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?)$"
_LIKE_A_NAME = r"^(?!(?:true|false|yes|no|ff:ff:.*)$)\w[\w .:/&'()>#-]{0,60}$"
# Words in the name of a column that says where a device was.
_SENSOR_WORDS = (
    r"\b(?:ap|aps|loc|site|spot|nas|gw|pos|shop|ort)\b|sensor|node|gateway|anten|hotspot|locat"
    r"|place|zone|room|door|reader|scanner|sniff|router|access ?point|monitor|receiv|capteur|borne"
    r"|standort|lieu|lugar|ubicaci"
)
# Words in the name of a column that says something else, though its cells repeat as sensors' do.
_OTHER_WORDS = (
    r"\b(?:os|ip|oui|seq|len|id|no|fc|ch|da|ra|dst|age|sex|day|date|hour|year|week|[xyz]|tx|rx)\b"
    r"|ssid|vendor|manufact|brand|model|chan|freq|band|rate|type|kind|status|state|proto|vlan|note"
    r"|comment|remark|descr|name|host|user|gender|label|count|packet|bytes|size|length|random"
    r"|version|event|action|result|reason|direction|battery|power|noise|snr|uuid|major|minor|sequence"
    r"|probe|frame|flag|month|weekday|time|secur|auth|role|source|dest|info|extra|text|message|floor"
    r"|occupan|capab|element|fingerprint"
)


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
        if missing := fields.missing(self._header, self.columns):
            likely = self._likely_columns()
            self.questions += ask_for_columns(self._header, fields, missing, likely)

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
        if self.columns.get("sensor_alias") == self.columns.get("sensor"):
            self.columns.pop("sensor_alias", None)

    def _choose_by_cells(self) -> None:
        if "device" in self._candidates:
            device, question = choose_device(
                self._header, self._fields, self._sample, self._unnamed()
            )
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
        self._take("end_date", self._free("end_date") if "end" in self.columns else [])
        self._take("timezone", self._sample.those_mostly(self._free("timezone"), _ZONE))

    def _choose_time(self) -> None:
        sample, named = self._sample, self._free("time")
        if {"end", "dwell"} & {*self._candidates, *self.columns}:
            # Beside a start and an end, a plain timestamp is when the row was written.
            starts = set(map(plain_name, START_NAMES.split()))
            named.sort(key=lambda column: plain_name(self._header[column]) not in starts)
        self._take("time", sample.those_mostly(named, f"{_MOMENT}|{_CLOCK}") or named)
        has_header = not any(map(looks_like_data, self._header))
        if "time" not in self._fields.chosen and "time" not in self.columns and has_header:
            moments = sample.those_mostly(self._unnamed(), _MOMENT)
            self._take("time", moments if len(moments) == 1 else [])
        if "time" not in self.columns:
            return
        time = self.columns["time"][0]
        if len(self.columns["time"]) == 1 and sample.mostly(time, _DATE):
            clocks = sample.those_mostly(self._unnamed(), _CLOCK)
            if len(clocks) == 1 and "time" not in self._fields.chosen:
                self.columns |= {"date": [time], "time": clocks}
        elif len(self.columns["time"]) == 1 and not sample.mostly(time, _MOMENT):
            dates = sample.those_mostly([*self._free("date"), *self._unnamed()], _DATE)
            self._take("date", dates or self._free("date"))
        halves = sample.those_mostly(self._unnamed(), r"^[ap]\.? ?m\.?$")
        for field, column in zip(("am_pm", "end_am_pm"), halves, strict=False):
            self.columns[field] = [column]

    def ask_for_sensor(self) -> Question | None:
        """Return a question if the table has no sensor column by name, but one by its cells."""
        if self.layout or "sensor" in self._fields.chosen or self._fields.by_position:
            return None
        if not (columns := self._possible_sensors()):
            return None
        name = name_for_users(self._header, columns[0])
        text = (
            f"No column is named like a sensor, but {name!r} may be one. Say so, or else pass "
            "--sensor NAME, or write sensor = false to name each file's sensor after its folder."
        )
        return Question(text, "columns.sensor", name)

    def _possible_sensors(self) -> list[int]:
        """Return the columns that may say where a device was, the likeliest first."""
        sample, by_name, by_cells = self._sample, [], []
        for column in self._unused():
            words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", self._header[column]).lower()
            rows, values = len(sample.filled(column)), sample.distinct(column)
            if not rows or sample.mostly(column, f"{_MOMENT}|{_CLOCK}|{_DATE}"):
                continue
            if re.search(_SENSOR_WORDS, words) and "time" not in words:
                by_name.append(column)
            elif re.search(_OTHER_WORDS, words) or self._describes_the_device(column):
                continue
            elif sample.mostly(column, _NUMBER):
                is_a_code = 1 < values <= min(rows / 2, 100) and sample.mostly(column, r"^\d+$")
                by_cells += [column] * is_a_code
            elif values <= max(rows / 2, 5) and sample.mostly(column, _LIKE_A_NAME):
                by_cells.append(column)
        return by_name + by_cells

    def _describes_the_device(self, column: int) -> bool:
        """Return True for another name of the device, such as `Device` (iPhone) beside its MAC."""
        return column in self._candidates.get("device", []) and not self._sample.mostly(column, MAC)

    def _likely_columns(self) -> dict[str, int]:
        """Return the columns whose cells suit the required fields, to suggest in a question."""
        unused, sample = self._unused(), self._sample
        addresses = sorted(sample.those_mostly(unused, MAC), key=sample.distinct, reverse=True)
        found = {"device": addresses, "time": sample.those_mostly(unused, _MOMENT)}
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
