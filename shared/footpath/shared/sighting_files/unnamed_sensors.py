"""Finding a column that may say where a device was, though its name is not a sensor's."""

import re
from collections.abc import Sequence

from footpath.shared.reading.sample import CLOCK, DATE, MOMENT, Sample

_NUMBER = r"^[-+]?[\d.,]+$"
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
    r"|occupan|capab|element|fingerprint|cause"
)


def possible_sensors(header: Sequence[str], sample: Sample, columns: Sequence[int]) -> list[int]:
    """Return those of the columns that may be the sensor, the likeliest first."""
    by_name, by_cells = [], []
    for column in columns:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", header[column]).lower()
        rows, values = len(sample.filled(column)), sample.distinct(column)
        if not rows or sample.mostly(column, f"{MOMENT}|{CLOCK}|{DATE}|@"):
            continue
        if re.search(_SENSOR_WORDS, words) and "time" not in words:
            by_name.append(column)
        elif re.search(_OTHER_WORDS, words):
            continue
        elif sample.mostly(column, _NUMBER):
            is_a_code = 1 < values <= min(rows / 2, 100) and sample.mostly(column, r"^\d+$")
            by_cells += [column] * is_a_code
        elif values <= max(rows / 2, 5) and sample.mostly(column, _LIKE_A_NAME):
            by_cells.append(column)
    # There are fewer sensors than people.
    return by_name + sorted(by_cells, key=sample.distinct)
