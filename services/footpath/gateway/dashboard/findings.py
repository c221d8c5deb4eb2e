"""What a report says, in plain words."""

import numpy as np

from footpath.shared.schemas.api import Pattern, PatternDrift
from footpath.shared.schemas.report import AttributeReport, Figures, Report
from footpath.shared.wording import counted

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
REASONS = {
    "unreadable": "The row could not be read",
    "duplicates": "An exact repeat of another row",
    "refused_swipes": "The gate stayed shut",
    "not_sightings": "About a wired client, or about the network itself",
    "needs_a_setting": "It needs a time zone or a signal scale",
    "unknown_sensors": "Its sensor has no place in the places file on that date",
    "weak_signals": "Its signal is under min_rssi",
    "stray_dates": "Dated in the future, or years from all the others",
    "ignored_devices": "Its device is on the ignore list",
    "longer_than_a_day": "An interval of over a day, whose end is probably wrong",
    "outside_opening_hours": "Outside the opening hours",
    "fixed_devices": "A fixed device, heard round the clock or at night on most of its days",
    "staff": "Staff: there for six hours on three days of a week",
    "random_addresses": "A passing random Wi-Fi address",
    "erased_or_expired": "Erased on request, or older than the venue keeps",
}
_GRADES = ((0.85, "strong"), (0.72, "useful"), (0, "weak"))
_ADVICE = {
    "strong": "It is good enough to address single customers, where their probability is high.",
    "useful": "It will lift a campaign, but expect mistakes about single customers.",
    "weak": "Use it to tilt a large campaign, never to address someone.",
}


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def grade(facts: AttributeReport) -> str:
    if facts.reason or facts.auc is None:
        return "none"
    return next(word for least, word in _GRADES if facts.auc >= least)


def _last_week(figures: Figures) -> list[str]:
    if not (week := figures.last_week):
        return []
    now, before = week.visits, week.visits_before
    line = f"The week to {week.to} had {counted(now, 'visit')}, against {before:,} the week before"
    if not week.comparable:
        line += ". A gap in the data touches these weeks, so they cannot be compared."
    elif not week.beyond_chance:
        line += ". That is within what chance would give."
    else:
        line += f": a {'rise' if now > before else 'fall'}"
        line += f" of {abs(now / before - 1):.0%}." if before else "."
    if week.has_gap and week.comparable:
        line += " A silent sensor may have lost a few of them."
    moves = (
        f"{one.place} went from {one.visits_before:,} to {one.visits:,}" for one in week.places
    )
    return [line, *(f"{move} visits." for move in moves)]


def _peaks(figures: Figures) -> list[str]:
    peaks, lines = figures.peaks, []
    if peaks.weekdays:
        visits = np.sum(figures.visits_by_weekday_and_hour, axis=1)
        means = (
            f"{WEEKDAYS[day]} ({visits[day] / figures.days_by_weekday[day]:,.0f} visits on average)"
            for day in sorted(
                peaks.weekdays, key=lambda day: -visits[day] / figures.days_by_weekday[day]
            )
        )
        lines.append(f"The busiest day of the week is {' or '.join(means)}.")
    if hours := peaks.hours:
        starts = [hour for hour in hours if hour - 1 not in hours]
        ends = [hour + 1 for hour in hours if hour + 1 not in hours]
        spans = (f"from {start}:00 to {end}:00" for start, end in zip(starts, ends, strict=True))
        lines.append(f"Arrivals peak {' and '.join(spans)}.")
    if 0 < len(peaks.places) <= 3:
        shares = {place.place: place.share for place in figures.places}
        places = (f"{name} ({shares[name]:.0%} of them)" for name in peaks.places)
        lines.append(f"The place with the most visitors is {' or '.join(places)}.")
    return lines


def headline(report: Report) -> list[str]:
    counts, figures = report.counts, report.figures
    if not counts.visits:
        return ["No visit was found in these sightings."]
    first, last = (figures.by_day[end].date for end in (0, -1))
    period = f"on {first}" if first == last else f"from {first} to {last}"
    who = counted(counts.visitors, "device" if figures.unit == "devices" else "visitor")
    totals = f"{who} made {counted(counts.visits, 'visit')} {period}."
    if figures.returning_visitors is not None:
        totals += f" {figures.returning_visitors / counts.visitors:.0%} came more than once."
    lines = [*_last_week(figures), totals, *figures.notes, *_peaks(figures)]
    if gaps := figures.gaps:
        latest = max(reversed(gaps), key=lambda gap: gap.to)
        lines.append(f"The data has {counted(len(gaps), 'gap')}. The latest: {latest.message}")
    if report.patterns:
        largest = max(report.patterns, key=lambda pattern: pattern.share)
        share = f"{largest.share:.0%} of a visitor's time"
        lines.append(f"The commonest pattern is “{largest.name}”, with {share}.")
    for name, facts in list(report.attributes.items())[:4]:
        if facts.reason:
            lines.append(f"This data cannot predict {name}.")
        else:
            right, baseline = facts.accuracy, facts.baseline_accuracy
            lines.append(
                f"The prediction of {name} is {grade(facts)}: "
                f"right for {right:.0%}, where guessing gets {baseline:.0%}."
            )
    return lines


def trust(facts: AttributeReport) -> str:
    if facts.reason or not facts.auc_interval or not facts.held_out:
        return f"Nothing is predicted, because {facts.reason}. Stated values are still served."
    low, high = facts.auc_interval
    words = (
        f"{_ADVICE[grade(facts)]} Tested on {facts.held_out:,} customers that it had not "
        f"learned from, it was right for {facts.accuracy:.0%}; always giving the commonest "
        f"value would be right for {facts.baseline_accuracy:.0%}. Its AUC is {facts.auc:.2f} "
        f"({low:.2f} to {high:.2f}), where 0.5 is a coin toss and 1 is perfect."
    )
    for sure in facts.coverage or ():
        if sure.min_confidence == 0.8 and sure.coverage * facts.held_out >= 30:
            words += f" It was over 80% sure of {sure.coverage:.0%} of them, "
            words += f"and right for {sure.precision:.0%} of those."
    return words


def rhythm(pattern: Pattern) -> str:
    if not pattern.weekdays:
        return ""
    return f"In a usual week, {sum(pattern.weekdays[5:]):.0%} of its visits fall at the weekend."


def reproduction(pattern: Pattern) -> str:
    if (agreement := pattern.reproducibility) is None:
        return ""
    verdict = "shows up again" if agreement >= 0.8 else "does not hold well"
    return f"It {verdict} in random halves of the visitors, which agree at {agreement:.0%}."


def drift(changes: PatternDrift) -> str:
    parts = []
    for verb, hours, places in (
        ("gained", changes.hours_gained, changes.places_gained),
        ("lost", changes.hours_lost, changes.places_lost),
    ):
        if found := [f"{hour}:00-{hour + 1}:00" for hour in hours] + places:
            more = f" and {len(found) - 10} more" if found[10:] else ""
            parts.append(f"{verb} {', '.join(found[:10])}{more}")
    return (
        f"Against what you expected, it {'; and it '.join(parts)}."
        if parts
        else "It is as you expected."
    )
