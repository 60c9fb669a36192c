import re
import shutil
import subprocess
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
SOURCES = (ROOT / "docs/sources.md").read_text("utf-8")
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


@pytest.mark.parametrize("name", ["resight", "replica-1", "follow"])
def test_compose_gives_a_detector_to_whatever_looks_for_people(name):
    path = SERVICES[name]["environment"]["RESIGHT_DETECTOR"].partition(":+")[2].rstrip("}")
    assert path in [each["target"] for each in SERVICES[name]["volumes"] if "target" in each]


def test_compose_mounts_a_folder_of_cameras_that_the_images_group_can_read():
    follow = SERVICES["follow"]
    assert str(Path(follow["command"][-1]).parent) in [one["target"] for one in follow["volumes"]]
    group = re.search(r"groupadd --gid (\d+)", (ROOT / "Dockerfile").read_text())[1]
    assert f"-g {group} -m 2750 cameras" in SOURCES


def test_the_unit_suits_an_old_systemd_and_a_network_that_comes_late(tmp_path):
    (unit,) = re.findall(r"```ini\n(.*?)```", SOURCES, re.DOTALL)
    assert set(re.findall(r"%.", unit)) <= {"%C"}  # Version 236 has it.
    for line in ("Wants=network-online.target", "After=network-online.target", "RestartSec=5"):
        assert line in unit.splitlines()
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    (file := tmp_path / "a.service").write_text(unit.replace("/opt/resight/bin/resight", "/bin/sh"))
    check = subprocess.run(["systemd-analyze", "verify", file], capture_output=True, text=True)
    assert check.returncode == 0
    assert "a.service" not in check.stderr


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
