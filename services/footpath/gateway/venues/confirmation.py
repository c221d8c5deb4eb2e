"""Asking before a file or a setting removes data or protection by leaving something out."""

from collections.abc import Sequence

from footpath.shared.errors import ConflictError


def large_loss(lost: int, before: int, what: str) -> list[str]:
    """Describe a loss of over a tenth. A smaller one is the usual churn, and gives no item."""
    return [f"remove {lost:,} of the {before:,} {what}"] if 10 * lost > before else []


def require_confirmation(losses: Sequence[str], confirmed: bool) -> None:
    """Refuse unconfirmed losses. Each completes the sentence "This file would ..."."""
    if losses and not confirmed:
        raise ConflictError(
            f"This file would {', and '.join(losses)}. If that is meant, send it again with "
            "?confirm=true (footpath run --replace)."
        )
