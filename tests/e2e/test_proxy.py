"""The gateway behind nginx with TLS, set up by deploy/nginx.conf."""

import os
from unittest import mock

import pytest
from playwright.sync_api import expect

from footpath.client import Client
from footpath.shared.schemas.api import Upload
from tests.support.browser import browser_page, sign_in
from tests.support.deployment import ROOT, Deployment
from tests.support.servers import Nginx
from tests.support.venues import analyse, log_of

# What a proxy adds when it asks for a password of its own.
BASIC = {"Authorization": "Basic dXNlcjpwYXNzd29yZA=="}


@pytest.fixture(scope="module", params=["", "/tools/footpath"])
def proxied(request):
    """(deployment, proxy, the public URL)"""
    site = (ROOT / "deploy/nginx.conf").read_text()
    site = site.replace("location / ", f"location {request.param}/ ")
    with Deployment(path_prefix=request.param) as deployment, Nginx(site, deployment.port) as proxy:
        yield deployment.serve(), proxy, proxy.url + request.param


def client_of(proxied):
    deployment, proxy, url = proxied
    with mock.patch.dict(os.environ, SSL_CERT_FILE=str(proxy.certificate)):
        return Client(url, deployment.key)


def test_a_large_upload_and_odd_ids_pass_through(proxied):
    venue = client_of(proxied).venue("large")
    venue.configure()
    content = log_of(("00:00:5e:00:53:01", "the-north-entrance", 0, 1_300_000))
    assert len(content) > 50 << 20
    answer = venue.client.http.post(f"{venue.path}/sightings", content=content)
    location = answer.url.join(answer.headers["location"])
    assert str(location).startswith(f"{proxied[2]}/v1/")
    upload = Upload(**venue.client.http.get(location).json())
    assert venue.wait_until_read(upload).rows_read == 1_300_001

    venue.put_people(b"device,customer_id\na,../../large")
    assert venue.client.http.delete(f"{venue.path}/customers/..%2F..%2Flarge").status_code == 204
    assert venue.call("GET")["customers"] == 0
    assert venue.client.http.post(f"{venue.path}/feeds/raddec").headers["connection"] == "close"


def test_the_dashboard_works_with_a_secure_cookie_and_the_proxys_own_password(proxied):
    deployment, _, url = proxied
    venue = client_of(proxied).venue("small")
    venue.configure()
    venue.upload(log_of(("a", "A", 0, 5)))
    analyse(venue)
    with browser_page(f"{url}/", ignore_https_errors=True, extra_http_headers=BASIC) as page:
        sign_in(page, deployment, f"{url}/")
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        page.get_by_role("heading", name="small").click()
        page.wait_for_selector("[data-drawn]")
        with page.expect_download() as download:
            page.get_by_role("link", name="stays.csv").click()
        assert download.value.path().read_text().count("\n") == 2
        page.get_by_role("link", name="Audiences").click()
        expect(page.locator("#size")).to_have_text("0 customers.")
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url(f"{url}/sign-in")
        assert (page.faults, page.context.cookies()) == ([], [])
