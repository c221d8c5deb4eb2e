"""The few lines that a command ends with."""

from typing import Any


def summarise(report: dict[str, Any]) -> str:
    counts = report["counts"]
    reasons = [f"{n:,} {why.replace('_', ' ')}" for why, n in counts["left_out"].items() if n]
    left_out = f" (left out: {', '.join(reasons)})" if reasons else ""
    lines = [
        f"Kept {counts['rows_kept']:,} of {counts['rows_read']:,} sightings{left_out}.",
        "{visitors:,} visitors made {visits:,} visits with {stays:,} stays.".format(**counts),
        *(
            f"  {bad['file']}, line {bad['line']}: {bad['cause']}"
            for bad in report["unreadable_examples"][:3]
        ),
    ]
    if report["patterns"]:
        lines += [
            "",
            "Patterns:",
            *(f"  {p['share']:4.0%}  {p['name']}" for p in report["patterns"]),
        ]
    if report["attributes"]:
        lines += ["", "Attributes, cross-validated:"]
        lines += [f"  {name}: {_score(facts)}" for name, facts in report["attributes"].items()]
    if report["notes"]:
        lines += ["", *report["notes"]]
    return "\n".join(lines)


def _score(facts: dict[str, Any]) -> str:
    if facts["reason"]:
        return f"not predicted: {facts['reason']}"
    return (
        f"AUC {facts['auc']:.2f}, accuracy {facts['accuracy']:.0%} "
        f"(guessing the commonest: {facts['baseline_accuracy']:.0%})"
    )
