"""Very little data, in more shards than there are visitors."""

import numpy as np
import pytest

from tests.support.deployment import Deployment
from tests.support.venues import T0, analyse, fetch, log_of, settle, table


@pytest.fixture(scope="module")
def sharded():
    with Deployment(shard_sightings=8, piece_bytes=1024) as deployment:
        yield deployment.serve()


def test_empty_shards_and_strangers_fresh_scores(sharded):
    venue = sharded.client().venue("sparse")
    venue.configure({"consent": "everyone"})
    venue.put_people(b"device,customer_id,gender\na,ann,f\nb,ann,\n,nodevice,m")
    venue.upload(log_of(("a", "A", 0, 19), ("b", "B", 20, 39)))
    assert analyse(venue)["counts"]["visits"] == 1
    assert table(venue, "visits")["path"].to_list() == ["A > B"]
    venue.upload(log_of(("stranger", "A", 0, 3), ("b", "A", 500, 503), ("passer", "new", 0, 0)))
    settle(venue)
    assert table(venue, "predictions")["visits"].to_list() == [2, 0, 1]


def test_many_customers_with_few_sightings_are_still_spread_over_shards(sharded):
    venue = sharded.client().venue("listed")
    venue.configure()
    venue.put_people(b"device\na\nb\nc\nd")
    venue.upload(log_of(("a", "A", 0, 1)))
    assert venue.client.wait(venue.start_job()).stages[1].total >= 5


def test_a_bad_row_in_a_later_piece_is_named_by_its_line(sharded):
    venue = sharded.client().venue("lines")
    venue.configure()
    upload = venue.upload(b"Title\n\n" + log_of(("a", "A", 0, 199)) + b"\n\na,A,soon")
    assert [bad.line for bad in venue.wait_until_read(upload).examples] == [205]


@pytest.mark.parametrize("method", ["default", "svm", "medoids", "paths"])
def test_the_fewest_labels_at_one_place_still_give_a_report(venue, method):
    venue.configure({"model": {"method": method}})
    venue.put_people(
        "\n".join(["device,kind", *(f"d{n},{'ab'[n % 2]}" for n in range(20)), "x,"]).encode()
    )
    venue.upload(
        "\n".join(["device,sensor,time,dwell", *(f"d{n},A,{T0},60" for n in range(20))]).encode()
    )
    assert analyse(venue)["attributes"]["kind"]["reason"] == "the model does not beat guessing"
    assert b"No prediction" in fetch(venue, "/results/report.html")


def test_fifty_clear_labels_are_enough(venue):
    rng, rows = np.random.default_rng(0), ["device,sensor,time,dwell"]
    for n in range(80):
        places = rng.choice(6, 4, p=np.roll([0.3, 0.3, 0.3, 0.04, 0.03, 0.03], 3 * (n % 2)))
        rows += [f"d{n},s{place},{T0 + 900 * k},300" for k, place in enumerate(places)]
    venue.put_people(
        "\n".join(["device,kind", *(f"d{n},{'ab'[n % 2] * (n < 50)}" for n in range(80))]).encode()
    )
    venue.upload("\n".join(rows).encode())
    analyse(venue)
    found = [venue.customer(f"d{n}").attributes["kind"].value == "ab"[n % 2] for n in range(50, 80)]
    assert sum(found) >= 27
