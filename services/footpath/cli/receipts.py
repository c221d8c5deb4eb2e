"""Saying how files were read."""

from collections import defaultdict
from collections.abc import Sequence

from footpath.shared.schemas.api import PeopleReceipt, PlacesReceipt, SightingsReceipt, Upload
from footpath.shared.wording import counted

_MOST_EXAMPLES = 3


def describe_uploads(uploads: Sequence[Upload]) -> str:
    """Describe each file. Files that were read alike are described together."""
    alike: dict[str, list[Upload]] = defaultdict(list)
    for upload in uploads:
        alike[upload.model_dump_json(include={"layout", "columns", "encoding", "notes"})].append(
            upload
        )
    return "\n".join(
        describe_sightings([upload.filename for upload in group], group) for group in alike.values()
    )


def describe_sightings(names: Sequence[str], receipts: Sequence[SightingsReceipt]) -> str:
    """Describe some files that have the same layout, columns and encoding."""
    first, lines = receipts[0], []
    title = names[0] + (f" and {counted(len(names) - 1, 'more file')} like it" if names[1:] else "")
    kind = ", ".join(filter(None, [first.layout or "a table", first.encoding]))
    if first.columns:
        lines.append(f"Columns: {_columns(first.columns)}")
    rows = counted(sum(receipt.rows_read for receipt in receipts), "row")
    dates = sorted({date for one in receipts for date in (one.first_date, one.last_date) if date})
    span = f", from {dates[0]} to {dates[-1]}" if dates[1:] else "".join(f", on {d}" for d in dates)
    reasons = dict.fromkeys(reason for receipt in receipts for reason in receipt.left_out)
    left_out = [
        f"{sum(one.left_out.get(reason, 0) for one in receipts):,} {reason.replace('_', ' ')}"
        for reason in reasons
    ]
    lines.append(f"{rows}{span}. Left out: {', '.join(left_out) or 'none'}.")
    lines += [
        f"{'/'.join(filter(None, [name, bad.file]))}, line {bad.line}: {bad.cause}"
        for name, receipt in zip(names, receipts, strict=True)
        for bad in receipt.examples
    ][:_MOST_EXAMPLES]
    return _indented(f"{title}: {kind}", [*lines, *first.notes])


def describe_places(name: str, receipt: PlacesReceipt) -> str:
    lines = [f"Columns: {_columns(receipt.columns)}", *receipt.notes]
    if receipt.sensitive:
        lines.append(f"Hiding {counted(receipt.sensitive, 'sensitive place')}")
    facts = filter(None, [counted(receipt.places, "place"), receipt.encoding])
    return _indented(f"{name}: {', '.join(facts)}", lines)


def describe_people(name: str, receipt: PeopleReceipt) -> str:
    """Describe a people file. Its notes come with the report."""
    facts = filter(None, [counted(receipt.customers, "customer"), receipt.encoding])
    attributes = ", ".join(receipt.attributes) or "none"
    lines = [f"Columns: {_columns(receipt.columns)}", f"Attributes: {attributes}"]
    return _indented(f"{name}: {', '.join(facts)}", lines)


def _columns(columns: dict[str, str]) -> str:
    return ", ".join(
        field if field == column else f"{field} = {column}" for field, column in columns.items()
    )


def _indented(title: str, lines: Sequence[str]) -> str:
    return "\n".join([title, *(f"  {line}" for line in lines)])
