"""The columns of the stays table, which is always kept current.

The table has four sections. Each is cut into partitions of two weeks by its column `day`, and is
sorted by visitor within a partition, so that a range of visitors can be read alone.
"""

from typing import Literal

import polars as pl

PERIOD_DAYS = 14
Section = Literal["stays", "passes", "device_days", "sensor_days"]

# Stays at sensitive places are not stored.
STAYS = pl.Schema(
    {
        "visitor": pl.UInt64(),
        "day": pl.Int32(),
        "place_id": pl.Int64(),
        "start_us": pl.Int64(),
        "end_us": pl.Int64(),
        # Stays with the same visitor and visit start make up one visit.
        "visit_start_us": pl.Int64(),
    }
)
# A visitor who was heard at an outside place on a day when no visit of theirs started.
PASSES = pl.Schema({"visitor": pl.UInt64(), "day": pl.Int32()})
# What each sensor heard, before any sighting was left out.
SENSOR_DAYS = pl.Schema(
    {"day": pl.Int32(), "sensor": pl.String(), "sightings": pl.Int64(), "devices": pl.Int64()}
)

# Why a sighting is left out. It counts under the first reason that applies.
SIGHTING_REASONS = (
    "duplicates",
    "needs_a_setting",
    "unknown_sensors",
    "longer_than_a_day",
    "weak_signals",
    "outside_opening_hours",
)
# Why all the remaining sightings of a device, or of a day, are left out.
DEVICE_REASONS = ("stray_dates", "ignored_devices", "fixed_devices", "staff", "random_addresses")

# What the sightings of one device that start on one day add up to: a row for each login that it
# used, and one for the rest. Comparing these rows before and after a change tells whose stays must
# be found again.
SURVEYED_DAYS = pl.Schema(
    {
        "device": pl.UInt64(),
        "login": pl.UInt64(),
        "day": pl.Int32(),
        # A hash of the sightings, their places and the settings.
        "content": pl.UInt64(),
        "first_us": pl.Int64(),
        "last_us": pl.Int64(),
        # The latest instant, and its day, at which a stay made of these sightings could end.
        "reach_us": pl.Int64(),
        "reach_day": pl.Int32(),
        "heard_at_night": pl.Boolean(),
        "heard_round_the_clock": pl.Boolean(),
        "heard_for_a_shift": pl.Boolean(),
        "has_random_probe": pl.Boolean(),
        "has_session": pl.Boolean(),
        # Counts of sightings.
        **dict.fromkeys((*SIGHTING_REASONS, "kept", "in_a_clock_change"), pl.UInt32()),
    }
)
DEVICE_DAYS = pl.Schema(
    {**SURVEYED_DAYS, "visitor": pl.UInt64(), "left_out_as": pl.Enum(DEVICE_REASONS)}
)
SCHEMAS: dict[Section, pl.Schema] = {
    "stays": STAYS,
    "passes": PASSES,
    "device_days": DEVICE_DAYS,
    "sensor_days": SENSOR_DAYS,
}
