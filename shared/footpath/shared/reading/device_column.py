"""Choosing the device's column by its cells, where several names could mean it."""

from collections.abc import Sequence

from footpath.shared.questions import Question
from footpath.shared.reading.header import Fields, name_for_users
from footpath.shared.reading.layouts import plain_name
from footpath.shared.reading.names import CLIENT_NAMES
from footpath.shared.reading.sample import MAC, Sample

_KIND_OF_DEVICE = (
    r"\b(?:iphone|ipad|ios|apple|android|samsung|galaxy|pixel|huawei|xiaomi|redmi|oneplus|macbook"
    r"|windows|laptop|notebook|desktop|tablet|smartphone)|^(?:mobile|phone|other|pc)$"
)


def names_kinds(sample: Sample, column: int, logins: int) -> bool:
    """Return True if a column has kinds of device, such as iPhone, that several logins share."""
    is_shared = sample.distinct(column) < sample.distinct(logins)
    return is_shared and sample.mostly(column, _KIND_OF_DEVICE)


def choose_device(
    header: Sequence[str], fields: Fields, sample: Sample, unused: Sequence[int]
) -> tuple[int, Question | None]:
    """Return the likeliest column, and a question if another is as likely.

    At least one column's name must fit. `unused` are the columns whose names fit no field.
    """
    named = fields.candidates(header)["device"]
    named = [column for column in named if sample.filled(column)] or named
    ids = [column for column in named if not sample.mostly(column, _KIND_OF_DEVICE)]
    if not ids:
        others = sample.those_mostly(unused, MAC)
        return (
            (others[0], _ask(header, fields, others[0], named[0])) if others else (named[0], None)
        )
    if len(ids) == 1:
        return ids[0], None
    addresses = sample.those_mostly(ids, MAC)
    if addresses:
        # Beside an address, a column of words is a device's name or its owner's.
        ids = [column for column in ids if column in addresses or sample.mostly(column, r"\d")]
    telling = set(map(plain_name, CLIENT_NAMES.split()))
    clients = [column for column in ids if plain_name(header[column]) in telling]
    if clients and not sample.group_alike(ids[0], clients[0]):
        return clients[0], None
    # A column with fewer values than the first can only be a group, such as a tag's colour.
    rivals = [
        column
        for column in ids[1:]
        if not sample.group_alike(ids[0], column)
        and (column in addresses or sample.distinct(column) > sample.distinct(ids[0]))
    ]
    if not rivals:
        return ids[0], None
    likeliest = max(ids[0], rivals[0], key=sample.distinct)
    other = ids[0] + rivals[0] - likeliest
    return likeliest, _ask(header, fields, likeliest, other)


def _ask(header: Sequence[str], fields: Fields, likeliest: int, other: int) -> Question:
    first, second = (name_for_users(header, column) for column in (likeliest, other))
    text = f"Either {first!r} or {second!r} may be the column that tells devices apart. Say which."
    return Question(text, f"{fields.setting}.device", first)
