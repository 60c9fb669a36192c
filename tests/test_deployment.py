import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import typer
import yaml
from packaging.requirements import Requirement

from app.cli import cli

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_compose_gives_the_bridge_every_variable_and_a_key_of_its_own():
    options = typer.main.get_command(cli).commands["frigate"].params
    passed = SERVICES["frigate-bridge"]["environment"]
    assert {option.envvar for option in options} - set(passed) == {"RESIGHT_FRIGATE_STATE"}
    assert passed["RESIGHT_KEY"] == "${RESIGHT_FRIGATE_KEY:-}"


def test_compose_waits_until_what_a_service_needs_is_healthy():
    for service in SERVICES.values():
        for need in service.get("depends_on", {}).values():
            assert need == {"condition": "service_healthy"}


def test_compose_has_a_pgvector_whose_vacuum_is_safe():
    tag = SERVICES["postgres"]["image"].split(":")[1].split("-")[0]
    assert tuple(map(int, tag.split("."))) >= (0, 8, 4)


@pytest.mark.parametrize(
    ("name", "unfit"), [("opencv-python-headless", "4.11"), ("typer", "0.18"), ("aiomqtt", "3.0")]
)
def test_the_bounds_admit_the_tested_release_and_not_one_known_to_fail(name, unfit):
    declared = map(
        Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["frigate"]
    )
    bounds = next(each.specifier for each in declared if each.name == name)
    assert version(name) in bounds
    assert unfit not in bounds


def test_no_extra_brings_a_second_opencv():
    assert "opencv-python==" not in (ROOT / "requirements/dev.txt").read_text()
