"""Finding the rows in JSON values: inside wrappers and lists, with nested keys made dotted."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from footpath.shared.reading.header import Fields

Row = dict[str, Any]
_MOST_NESTED_KEYS, _MOST_WRAPPERS, _SAMPLE_RECORDS = 4, 3, 200
_USUAL_LISTS = ("data", "results", "items", "clients", "events", "rows", "devices", "sessions")


class RowFinder:
    """Learns from the first values which lists hold the rows, and then finds them in any value."""

    def __init__(self, first_values: Sequence[Any], fields: Fields) -> None:
        self._fields = fields
        self._headings = [layout.heading for layout in fields.layouts if layout.heading]
        self._heading: Row = {}
        # The dotted keys of the lists to go into, the outermost first.
        self._path: list[str] = []
        # Whether a wrapper's key holds for its rows. A log's sensor and time may stand there.
        self._is_inherited: Callable[[str], bool] = lambda key: "time" in fields.required
        records = self._sample(first_values)
        while len(self._path) < _MOST_WRAPPERS and (key := self._list_of_rows(records)):
            self._path.append(key)
            records = self._sample(first_values)
        self._keep_own_times(first_values)
        layout = fields.layout_of(_keys_of(records))
        self._parts = layout.parts if layout else None
        # Whether each value is a row as it stands.
        self.is_flat = not (self._path or self._heading or layout) and all(
            isinstance(value, dict) and flatten(value).keys() == value.keys()
            for value in first_values
        )
        self._heading = {}

    def _keep_own_times(self, first_values: Sequence[Any]) -> None:
        """If the rows have times, take none from their wrapper: those are of the query."""
        fields, inherit = self._fields, self._is_inherited
        if not self._path or "time" not in fields.required:
            return
        self._is_inherited = lambda key: False
        if "time" not in fields.match(_keys_of(self._sample(first_values))):
            self._is_inherited = inherit
            return
        of_time = {"time", "end", "dwell"}
        self._is_inherited = lru_cache(1000)(
            lambda key: of_time.isdisjoint(fields.candidates([key]))
        )

    def rows_in(self, value: Any) -> Iterator[Row | None]:
        """Yield a value's rows, and None for anything that stands where a row should."""
        for record in self._records(value, self._path, {}):
            key, renamed = self._parts or ("", {})
            if record and self._parts and _is_list_of_records(record.get(key)):
                for part in record[key]:
                    own = part.items() if isinstance(part, dict) else ()
                    yield record | {renamed.get(name, name): found for name, found in own}
            else:
                yield record

    def _records(self, value: Any, path: Sequence[str], outer: Row) -> Iterator[Row | None]:
        if isinstance(value, list):
            self._heading = next(filter(None, map(self._as_heading, value[-1:])), {})
            for item in value:
                is_too_deep = isinstance(item, list) and any(isinstance(i, list) for i in item)
                yield from self._records(None if is_too_deep else item, path, outer)
            return
        if not isinstance(value, dict):
            yield None
            return
        record = flatten(value)
        for key, inherited in outer.items():
            if not isinstance(inherited, list) and self._is_inherited(key):
                record[f"outer.{key}" if key in record else key] = inherited
        if not path and (heading := self._as_heading(record)):
            self._heading = heading
        elif not path:
            yield record | self._heading if self._heading else record
        # A wrapper with no list, such as an error or a title, has no rows.
        elif (inner := record.pop(path[0], None)) is not None:
            yield from self._records(inner, path[1:], record)

    def _as_heading(self, item: Any) -> Row:
        """Return the keys that an item gives the rest of its list, if it is the list's heading."""
        for key, name in self._headings if isinstance(item, dict) else ():
            if item.get(key) == name:
                return {f"{name.lower()}.{own}": item[own] for own in item}
        return {}

    def _sample(self, values: Sequence[Any]) -> list[Row]:
        found = (row for value in values for row in self._records(value, self._path, {}) if row)
        return [row for row, _ in zip(found, range(_SAMPLE_RECORDS), strict=False)]

    def _list_of_rows(self, records: list[Row]) -> str | None:
        """Return the key of the list that holds the rows, or None if these records are the rows."""
        fields, own_keys = self._fields, _keys_of(records)
        items: dict[str, list[Row]] = {}
        for record in records:
            for key, value in record.items():
                if _is_list_of_records(value):
                    first = (item for item in value[:_SAMPLE_RECORDS] if isinstance(item, dict))
                    items.setdefault(key, []).extend(map(flatten, first))
        if not items and fields.required[0] in fields.missing(own_keys):
            # A poll that found nobody has an empty list.
            empty = (key for record in records for key in record if record[key] == [])
            return next((key for key in empty if key.rpartition(".")[2] in _USUAL_LISTS), None)
        if not items or fields.layout_of(own_keys):
            return None

        def rank(key: str) -> tuple[bool, int, int]:
            keys = _keys_of(items[key])
            names_no_device = fields.required[0] in fields.missing(keys)
            return names_no_device, len(fields.missing([*keys, *own_keys])), -len(items[key])

        best = min(items, key=rank)
        # A complete record is a row, unless it is a sensor's own, with a list of the devices heard.
        may_be_a_sensor = "sensor" in fields.names and "sensor" not in fields.match(own_keys)
        is_row = not fields.missing(own_keys) and (rank(best)[0] or not may_be_a_sensor)
        return None if is_row else best


def flatten(record: Row, depth: int = 1) -> Row:
    """Return a record in which {"client": {"mac": ...}} has become {"client.mac": ...}."""
    if dict not in map(type, record.values()):
        return dict(record)
    flat = {}
    for key, value in record.items():
        if type(value) is not dict:
            flat[key] = value
        elif depth < _MOST_NESTED_KEYS:
            for inner, found in flatten(value, depth + 1).items():
                flat[f"{key}.{inner}"] = found
    return flat


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _keys_of(records: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for record in records for key in record))
