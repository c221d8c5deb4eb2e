import pytest

from footpath.shared.errors import FootpathError
from footpath.shared.settings import Settings
from footpath.shared.tasks.celery_app import check_broker, create_celery
from tests.support.deployment import Deployment
from tests.support.servers import RedisWithTls, free_port
from tests.support.venues import T0


def connect(url):
    check_broker(create_celery(Settings(broker_url=url)))


def test_a_brokers_certificate_is_checked_by_default():
    with RedisWithTls() as redis:
        with pytest.raises(FootpathError, match="certificate verify failed"):
            connect(redis.url)
        trusted = f"{redis.url}?ssl_ca_certs={redis.certificate}"
        connect(trusted)
        with pytest.raises(FootpathError, match="Hostname mismatch"):
            connect(trusted.replace("127.0.0.1", "localhost"))
        connect(f"{redis.url}?ssl_cert_reqs=none")


@pytest.mark.parametrize("scheme", ["redis", "rediss", "amqp"])
@pytest.mark.parametrize("sign", ["", "/", "?", "#", "@", ";", "[", ":", "@1/"])
def test_a_bad_url_prints_no_password(scheme, sign):
    with pytest.raises(FootpathError, match="FOOTPATH_BROKER_URL") as refusal:
        connect(f"{scheme}://:hunt{sign}er2@127.0.0.1:{free_port()}/0")
    assert "hunt" not in str(refusal.value)
    assert "er2" not in str(refusal.value)


def test_without_redis_a_gateway_starts_is_ready_and_takes_pushes():
    with Deployment(broker_url=f"redis://127.0.0.1:{free_port()}") as deployment:
        venue = deployment.separately(services=[]).client().venue("larch")
        venue.configure()
        venue.call("PUT", "/feeds/raddec", json={"secret": "long-enough"})
        raddec = {
            "transmitterId": "a",
            "rssiSignature": [{"receiverId": "b", "rssi": -60}],
            "timestamp": T0,
        }
        headers = {"Authorization": "Bearer long-enough"}
        assert venue.call("POST", "/feeds/raddec", json=raddec, headers=headers)["sightings"] == 1
        assert venue.changes().items == []
        assert "Cannot reach the broker" in deployment.log.read_text()
