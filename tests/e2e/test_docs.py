"""The docs' commands and examples, in the order in which a reader meets them."""

import os
import re
import subprocess
import sys
import tomllib

import pytest

from footpath.shared.schemas.settings import (
    ModelOptions,
    PathOptions,
    PatternOptions,
    VenueSettings,
)
from footpath.shared.settings import Settings
from tests.support.deployment import FOOTPATH, ROOT, environment
from tests.support.servers import program

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def test_the_commands_and_examples_run(server, tmp_path):
    program("curl")
    variables = environment(url=server.url, api_key=server.key, **server.settings)
    variables |= {
        "PATH": f"{FOOTPATH.parent}{os.pathsep}{os.environ['PATH']}",
        "no_proxy": "127.0.0.1",
    }
    private = {name: value for name, value in variables.items() if not name.startswith("FOOTPATH_")}
    for page in (
        "docs/your-data.md",
        "README.md",
        "docs/methods.md",
        "docs/footfall.md",
        "docs/campaign-api.md",
    ):
        options = {"cwd": tmp_path, "env": variables if "api" in page else private, "check": True}
        if page == "README.md":
            options["cwd"] = tmp_path / "mall"
        assert blocks(page, "sh")
        for script in blocks(page, "sh"):
            subprocess.run(["bash", "-ec", script.replace(".venv/bin/", "")], **options)
        if examples := blocks(page, "python"):
            subprocess.run([sys.executable, "-c", "\n".join(examples)], **options)
    (example,) = blocks("docs/python.md", "python")
    subprocess.run([sys.executable, "-c", example], env=private, check=True)
    assert (tmp_path / "mailing.csv").read_text().startswith("customer_id")


def test_every_setting_is_documented_and_the_example_is_valid():
    (example,) = blocks("docs/settings.md", "toml")
    assert VenueSettings(**tomllib.loads(example)).check_complete().patterns.named
    for model in (VenueSettings, PatternOptions, PathOptions, ModelOptions):
        assert [
            n for n in model.model_fields if f"`{n}`" not in (ROOT / "docs/settings.md").read_text()
        ] == []
    operations = (ROOT / "docs/operations.md").read_text()
    assert [
        name for name in Settings.model_fields if f"FOOTPATH_{name.upper()}" not in operations
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
