import json
import re

import httpx
import polars as pl
from playwright.sync_api import expect

from footpath.gateway.access.sessions import open_session
from tests.support.browser import browser_page, sign_in
from tests.support.venues import analyse, csv, fetch, load, log_of

MARKUP = '<b id="x">"b"</b></script><img src=x>'


def test_from_signing_in_to_a_downloaded_audience_and_an_erasure(server, mall, tmp_path):
    mall.write(tmp_path)
    with browser_page(server.url) as page:
        sign_in(page, server)
        page.get_by_label("Name").fill("clicked")
        page.get_by_label("time zone").fill("UTC")
        page.get_by_role("button", name="Create venue").click()
        expect(page.get_by_text("Start by dropping")).to_be_visible()
        for name in ("sightings", "places", "people"):
            page.set_input_files(f"[name={name}]", tmp_path / f"{name}.csv")
        page.get_by_role("button", name="Analyse").click()
        page.get_by_text("Finding stays and visits").wait_for()
        page.wait_for_selector("[data-drawn]")
        assert page.locator(".chart .main-svg").count() > 15

        page.get_by_role("link", name="Audiences").click()
        expect(page.locator("#size")).to_have_text(
            f"{mall.people['customer_id'].n_unique()} customers."
        )
        page.get_by_label(re.compile("^Gender")).select_option("female")
        expect(page.locator("#size")).to_contain_text("truly match")
        size = int(page.inner_text("#size").split()[0])
        page.get_by_label("Name").fill("women")
        page.keyboard.press("Enter")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        members = pl.read_csv(download.value.path())
        assert members.height == size > 0

        page.get_by_role("link", name="Customers").click()
        page.get_by_label("Customer id").fill(members["customer_id"][0])
        page.keyboard.press("Enter")
        expect(page.locator("#customer")).to_contain_text("female")
        page.get_by_role("button", name="Erase customer").click()
        page.get_by_text("was erased").wait_for()
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/sign-in")
        assert page.faults == []


def test_anyone_can_be_exported_and_erased_even_unlisted_and_with_no_job(server, venue):
    venue.put_people(b"device,customer_id\na,..\nb,bob")
    venue.wait_until_read(venue.upload(log_of(("a", "A", 0, 5), ("b", "A", 0, 5))))
    venue.put_people(b"device,customer_id\nb,bob", confirm=True)
    with browser_page(server.url) as page:
        sign_in(page, server)
        page.goto(f"{server.url}/venues/{venue.call('GET')['name']}/customers")
        page.get_by_label("Customer id").fill("..")
        page.keyboard.press("Enter")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download all that is held").click()
        assert len(json.loads(download.value.path().read_bytes())["sightings"]) == 6
        page.get_by_role("button", name="Erase customer").click()
        page.get_by_text("was erased").wait_for()
        assert page.faults == []
    assert (venue.call("GET")["sightings"], venue.call("GET")["customers"]) == (6, 1)


def test_users_text_stays_text_in_pages_and_spreadsheets(server, venue, mall, tmp_path):
    load(venue, mall).put_places(
        csv(
            mall.places.with_columns(
                place="=" + pl.col("place") + MARKUP, category="@" + pl.col("category")
            )
        )
    )
    people = mall.people.select(
        "device", "-" + pl.col("customer_id"), (MARKUP + pl.col("gender")).alias(f"+{MARKUP}")
    )
    people = people.with_columns(
        customer_id=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("+3361")).otherwise("literal")
    )
    venue.put_people(csv(people.drop("literal")), confirm=True)
    name = analyse(venue)["venue"]
    venue.save_audience("all", {})
    for path in (
        "results/predictions.csv",
        "results/stays.csv",
        "results/visits.csv",
        "audiences/all/members.csv",
    ):
        rows = pl.read_csv(fetch(venue, f"/{path}"), has_header=False, infer_schema=False).rows()
        assert {cell for row in rows for cell in row if cell and cell[0] in "=+-@"} == {"+3361"}
    assert b'"customer_id":"-C' in fetch(venue, "/audiences/all/members.jsonl")

    venue.download("report.html", tmp_path / "report.html")
    with browser_page(server.url, 390) as page:
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("[data-drawn]")
        assert MARKUP in page.inner_text(".lead")
        assert MARKUP in page.locator(".legendtext", has_text="female").first.text_content()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.locator("#x, main img").count() == 0
        sign_in(page, server)
        page.goto(f"{server.url}/venues/{name}/audiences")
        assert MARKUP in page.inner_text("form")
        assert page.faults == []


def test_a_session_is_private_to_the_dashboards_own_pages(server):
    key = server.client().call("POST", "/v1/keys", json={"scope": "admin"})
    link, own = open_session(server.database, key["id"], "link"), {"X-Footpath-Page": "1"}
    with httpx.Client(base_url=server.url, trust_env=False) as http:
        assert http.get("/").headers["location"] == "/sign-in"
        assert http.post("/session", content=link).status_code == 403
        cookie = http.post("/session", content=link, headers=own).headers["set-cookie"].lower()
        assert "httponly" in cookie
        assert "samesite=strict" in cookie
        assert http.post("/session", content=link, headers=own).status_code == 401
        assert http.put("/v1/venues/posted").status_code == 403
        assert http.put("/v1/venues/posted", headers=own).status_code == 201
        server.client().call("DELETE", f"/v1/keys/{key['id']}")
        assert http.get("/v1/venues").status_code == 401
