"""Numbers in sentences."""


def counted(number: int, noun: str) -> str:
    """Such as "1 visit" and "2,000 visits"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
