"""reelyActive's own sender, which never reads a reply and never tries again."""

import resource
import subprocess
import time

import httpx

from tests.support.deployment import FOOTPATH, Deployment, environment
from tests.support.servers import Process, program, wait_until

POSTS_A_SECOND, SECONDS = 100, 60
SECRET = "a-secret-for-the-webhook"
SENDER = """
const BarnaclesWebhook = require("barnacles-webhook");
const Raddec = require("raddec");
const [port, path, secret, rate, total] = process.argv.slice(1);
const customHeaders = { Authorization: `Bearer ${secret}` };
const options = { hostname: "127.0.0.1", port, path, customHeaders, printErrors: true };
const webhook = new BarnaclesWebhook(options);
const began = Date.now();
let sent = 0;
const timer = setInterval(() => {
  for (; sent < Math.min(total, ((Date.now() - began) * rate) / 1000); sent++) {
    const transmitterId = (0x5e000000 + sent).toString(16).padStart(12, "0");
    const raddec = new Raddec({ transmitterId, transmitterIdType: 2 });
    raddec.addDecoding({ receiverId: "00005e005301", receiverIdType: 2, rssi: -60 });
    webhook.handleRaddec(raddec);
  }
  if (sent >= total) clearInterval(timer);
}, 5);
"""


def with_few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


def test_barnacles_webhook_loses_no_post_with_1024_descriptors(tmp_path):
    packages = ["barnacles-webhook@1.2.0", "raddec@0.6.1"]
    install = [program("npm"), "install", "--prefix", tmp_path, "--ignore-scripts", "--no-audit"]
    subprocess.run([*install, *packages], check=True, capture_output=True)
    with Deployment() as deployment:
        deployment.processes["gateway"] = Process(
            [FOOTPATH, "gateway", "--port", deployment.port],
            deployment.log,
            env=environment(**deployment.settings),
            preexec_fn=with_few_descriptors,
        )
        venue, posts = deployment.ready().client().venue("tags"), POSTS_A_SECOND * SECONDS
        venue.configure()
        venue.call("PUT", "/feeds/raddec", json={"secret": SECRET})
        arguments = [deployment.port, f"{venue.path}/feeds/raddec", SECRET, POSTS_A_SECOND, posts]
        sender = deployment.processes["sender"] = Process(
            [program("node"), "-e", SENDER, *arguments],
            tmp_path / "sender.log",
            cwd=tmp_path,
            preexec_fn=with_few_descriptors,
        )
        deadline = time.monotonic() + 3 * SECONDS
        while sender.popen.poll() is None and time.monotonic() < deadline:
            httpx.get(f"{deployment.url}/healthz", trust_env=False, timeout=20).raise_for_status()
            time.sleep(1)
        assert (sender.popen.poll(), sender.log.read_text()) == (0, "")
        wait_until(lambda: venue.call("GET")["sightings"] == posts, 30)
