"""Pieces of the sentences that users read."""

# Sending only the new lines with PUT would replace every other setting.
ADD_TO_SETTINGS = (
    "Add this to your venue.toml or, on a server, send it with PATCH /v1/venues/VENUE/settings:"
)


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 visit" or "2,000 visits"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(names: list[str], most: int = 10) -> str:
    """Return the first of some names, and say how many more there are."""
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(names[:most]) + more
