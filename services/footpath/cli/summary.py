"""The few lines that a command ends with."""

from typing import Any

from footpath.shared.schemas.report import AttributeReport, Report
from footpath.shared.wording import ADD_TO_SETTINGS, counted


def summarise(report: Report) -> str:
    counts = report.counts
    reasons = [f"{n:,} {why.replace('_', ' ')}" for why, n in counts.left_out.items() if n]
    left_out = f" (left out: {', '.join(reasons)})" if reasons else ""
    who = "device" if report.figures.unit == "devices" else "visitor"
    lines = [
        f"Kept {counts.rows_kept:,} of {counted(counts.rows_read, 'sighting')}{left_out}.",
        f"{counted(counts.visitors, who)} made {counted(counts.visits, 'visit')} with "
        f"{counted(counts.stays, 'stay')}.",
    ]
    if counts.passes:
        lines.append(f"Passes outside, with no visit that day: {counts.passes:,}.")
    if report.patterns:
        lines += ["", "Patterns:", *(f"  {one.share:4.0%}  {one.name}" for one in report.patterns)]
    if report.attributes:
        lines += ["", "Attributes, cross-validated:"]
        lines += [f"  {name}: {_score(attribute)}" for name, attribute in report.attributes.items()]
    if report.notes:
        lines += ["", *report.notes]
    return "\n".join(lines)


def _score(attribute: AttributeReport) -> str:
    if attribute.reason:
        return f"not predicted: {attribute.reason}"
    return (
        f"AUC {attribute.auc:.2f}, accuracy {attribute.accuracy:.0%} "
        f"(guessing the commonest: {attribute.baseline_accuracy:.0%})"
    )


def tabulate(comparison: dict[str, Any]) -> str:
    """Return a table for each attribute, from a job's scores by attribute and method."""
    lines = []
    for name, methods in comparison.items():
        if not methods:
            lines += [f"{name}: too few labels. A model needs two values with 10 each.", ""]
            continue
        lines += [name, "  method       AUC  interval     accuracy  baseline"]
        for method, found in sorted(methods.items(), key=lambda item: -item[1]["auc"]):
            low, high = found["auc_interval"]
            accuracies = f"{found['accuracy']:8.1%}  {found['baseline_accuracy']:8.1%}"
            lines.append(f"  {method:9}  {found['auc']:.3f}  {low:.3f}-{high:.3f}  {accuracies}")
        lines.append("")
    hint = f'To use one, make it a setting. {ADD_TO_SETTINGS}\n[model]\nmethod = "NAME"'
    return "\n".join([*lines, hint]) if lines else "Comparing needs a people file with attributes."
