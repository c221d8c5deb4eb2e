"""Checking reasons by really taking stays away."""

import polars as pl

from tests.support.venues import csv


def send_true_stays(venue, mall):
    """Send a mall's true stays as intervals, and return them with `customer_id` and `place`."""
    stays = mall.stays.select(
        customer_id=mall.truth["customer_id"].gather(mall.stays["person"]),
        device=mall.devices["device"].gather(mall.stays["radio"]),
        sensor=pl.Series(mall.mall.sensors).gather(mall.stays["store"]),
        time=pl.col("start").round(),
        end=pl.col("end").round(),
    ).join(mall.places.select("sensor", "place", "category"), "sensor")
    # Visits that overlap would cut each other's stays, so those people are left out.
    overlaps = (pl.col("time") <= pl.col("end").shift()).any().over("customer_id")
    stays = stays.sort("time").filter(~overlaps)
    venue.put_places(csv(mall.places))
    venue.put_people(csv(mall.people.drop("age")))
    venue.upload(csv(stays.select("device", "sensor", "time", "end")))
    return stays


def moved_by_removals(venue, stays, customer_ids):
    """Return how far each customer's probability falls: as said, and in fact, without the stays of
    their first reason that names some; and without as many of their other stays.
    """
    copies, cases = [], []
    for customer_id in customer_ids:
        found = venue.reasons(customer_id).attributes["gender"]
        reason = next((one for one in found.reasons if one.place or one.category), None)
        own = stays.filter(customer_id=customer_id)
        if not reason or own.height < 2 * reason.stays:
            continue
        is_named = pl.col(reason.kind) == (reason.place or reason.category)
        others = own.filter(~is_named).sample(reason.stays, seed=0)
        for suffix, left in (
            ("named", own.filter(~is_named)),
            ("others", own.join(others, "time", "anti")),
        ):
            copies.append(
                left.select("sensor", "time", "end", device=pl.lit(f"{customer_id}-{suffix}"))
            )
        cases.append(
            (
                customer_id,
                reason.effect,
                *max(found.probabilities.items(), key=lambda item: item[1]),
            )
        )
    log = pl.concat(copies)
    venue.patch_people(csv(log.select("device", customer_id="device").unique()))
    venue.wait_until_read(venue.upload(csv(log)))
    venue.wait_until_up_to_date()

    def fall(copy_id, value, before):
        return before - venue.customer(copy_id).attributes["gender"].probabilities[value]

    rows = [
        (effect, fall(f"{name}-named", *likeliest), fall(f"{name}-others", *likeliest))
        for name, effect, *likeliest in cases
    ]
    return zip(*rows, strict=True)
