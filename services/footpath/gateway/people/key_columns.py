"""Choosing the columns by which a people file knows its customers: devices, logins and an id."""

import re

from footpath.gateway.web.table_files import TableFile
from footpath.shared.errors import InputError
from footpath.shared.questions import OpenQuestionsError, Question
from footpath.shared.reading.blocks import SAMPLE_ROWS
from footpath.shared.reading.device_column import choose_device, names_kinds
from footpath.shared.reading.header import Fields, chosen_in, name_for_users
from footpath.shared.reading.layouts import plain_name
from footpath.shared.reading.names import ACCOUNT_NAMES, DEVICE_NAMES, EMAIL_NAMES, PHONE_NAMES
from footpath.shared.reading.sample import Sample
from footpath.shared.schemas.settings import PeopleColumns

_HOLDERS = (
    "customer member membership loyalty loyalty_card user person employee staff client contact "
    "subscriber account card guest shopper klaviyo"
)
_NUMBER_WORDS = "id number no nr num ref code"
_NAMES = {
    "device": DEVICE_NAMES,
    "customer_id": "customer_id customer_no customer_number customer member_id member_number "
    "loyalty_id user_id person_id employee_id id "
    + " ".join(f"{who}_{word}" for who in _HOLDERS.split() for word in _NUMBER_WORDS.split())
    + " loyalty_card kundennummer numéro_client numero_client",
    "login": f"{ACCOUNT_NAMES} {EMAIL_NAMES} {PHONE_NAMES}",
}


def people_fields(columns: PeopleColumns, partial: bool) -> Fields:
    """Return the fields of a people file. A partial one may have only customers' ids."""
    stand_ins = ("login", "customer_id") if partial else ("login",)
    return Fields(_NAMES, ("device",), "people_columns", chosen_in(columns, _NAMES), stand_ins)


def choose_device_column(table: TableFile, fields: Fields) -> None:
    """Settle the device's column by its cells, in a file that has no settings for its columns."""
    if question := _settle_device(table, fields):
        raise InputError(question.text.replace("Say which.", "Remove the other."))


def _settle_device(table: TableFile, fields: Fields) -> Question | None:
    if "device" not in table.columns or "device" in fields.chosen:
        return None
    unused = [column for column in range(len(table.header)) if not table.is_taken(column)]
    device, question = choose_device(table.header, fields, _sample(table), unused)
    table.columns["device"] = [device]
    return question


def choose_key_columns(table: TableFile, fields: Fields) -> list[str]:
    """Settle `table.columns` by the cells, or ask. Return the fields that hold logins."""
    questions = [_settle_device(table, fields)]
    candidates, sample = fields.candidates(table.header), _sample(table)
    is_named = "device" in table.columns and "device" not in fields.chosen
    logins = table.columns.get("login")
    if is_named and logins and names_kinds(sample, table.columns["device"][0], logins[0]):
        del table.columns["device"]
    if "customer_id" not in fields.chosen:
        table.columns.pop("customer_id", None)
        ids = [c for c in candidates.get("customer_id", []) if not table.is_taken(c)]
        ids = [c for c in ids if not table.is_empty(c) or len(table.columns) == 0]
        table.columns |= {"customer_id": ids[:1]} if ids else {}
        questions.append(None if ids else _ask_for_id(table, sample))
    if "login" not in fields.chosen:
        named = table.columns.pop("login", [])
        logins = [c for c in candidates.get("login", []) if _holds_logins(table, sample, c)]
        # A list that has nothing else must be known by these, whatever they are.
        logins = logins or ([] if table.columns else named)
        names = ["login", *(f"login_{number}" for number in range(2, len(logins) + 1))]
        table.columns |= {name: [column] for name, column in zip(names, logins, strict=False)}
    if asked := list(filter(None, questions)):
        raise OpenQuestionsError(asked)
    return [name for name in table.columns if name.startswith("login")]


def _sample(table: TableFile) -> Sample:
    return Sample(table.cells.gather_every(table.cells.height // SAMPLE_ROWS + 1))


def _holds_logins(table: TableFile, sample: Sample, column: int) -> bool:
    """Tell logins from a column such as `SMS` that says yes or no."""
    if table.is_empty(column) or table.is_taken(column):
        return False
    name = plain_name(table.header[column])
    for names, pattern in ((EMAIL_NAMES, "@"), (PHONE_NAMES, r"(?:\d\D*){7}")):
        if name in map(plain_name, names.split()):
            return sample.mostly(column, pattern) or not sample.filled(column)
    return 4 * sample.distinct(column) >= len(sample.filled(column))


def _ask_for_id(table: TableFile, sample: Sample) -> Question | None:
    """Ask before devices' addresses become customers' ids, if a column looks like the real ones."""
    if "device" not in table.columns:
        return None
    for column, name in enumerate(table.header):
        is_named_so = re.search(
            r"(?i:(?:\b|_)(?:id|no|nr|number|ref)|nummer|#)\.?$|[a-z]I[dD]$", name
        )
        is_personal = 2 * sample.distinct(column) > len(sample.cells(column))
        if is_named_so and is_personal and not table.is_taken(column) and not _is_contact(name):
            shown = name_for_users(table.header, column)
            text = (
                f"No column is named like a customer's id, but {shown!r} may be one. Say so, or "
                "write customer_id = false to know customers by their devices' addresses."
            )
            return Question(text, "people_columns.customer_id", shown)
    return None


def _is_contact(name: str) -> bool:
    return bool(re.search(r"(?i)phone|mobile|tel|house|street|passport|security", name))
