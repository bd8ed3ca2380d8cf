"""The Dockerfile and the compose file, as far as they can be checked without a container engine."""

import json
import re
import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import typer
import yaml

from kuiper.cli import app

ROOT = Path(__file__).parents[2]
DOCKERFILE = re.findall(
    r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE
)
# The last of each instruction, which is the one that counts.
IMAGE = dict(DOCKERFILE)
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
OURS = {name: service for name, service in SERVICES.items() if "build" in service}


def parsed(command):
    """As `kuiper` reads it, which raises at an unknown command or option."""
    program, name, *arguments = command
    assert program == "kuiper"
    return name, typer.main.get_command(app).commands[name].make_context(name, arguments).params


def is_left_out(path):
    patterns = re.findall(r"^[^#\n].*", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    return any(
        fnmatch(part.name, pattern[3:]) if pattern.startswith("**/") else fnmatch(str(part), pattern)
        for part in [Path(path), *Path(path).parents]
        for pattern in patterns
    )


def test_each_service_runs_a_command_of_kuipers_and_the_server_is_on_the_published_port():
    commands = {name: parsed(each.get("command") or json.loads(IMAGE["CMD"])) for name, each in OURS.items()}

    assert {name: verb for name, (verb, _) in commands.items()} == {
        "web": "serve",
        "worker": "worker",
        "beat": "beat",
    }
    _, options = commands["web"]
    assert (options["host"], options["port"]) == ("0.0.0.0", int(IMAGE["EXPOSE"]))
    published = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert published == [f"127.0.0.1:8000:{options['port']}"]


def test_the_build_gets_all_that_the_package_needs_and_no_secret():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    [pins] = re.findall(r"--constraint /source/(\S+)", str(DOCKERFILE))
    needed = ["pyproject.toml", pins, project["project"]["readme"]]
    needed += project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]

    assert [path for path in needed if is_left_out(path) or not (ROOT / path).exists()] == []
    assert all(
        map(is_left_out, [".env", ".data/demo-key", "old/secret-key", "old/kuiper.sqlite3-wal", ".git"])
    )


def test_the_image_keeps_its_data_on_a_volume_that_its_user_owns_and_is_not_root():
    assert ("ENV", f"KUIPER_DATA_DIR={IMAGE['VOLUME']}") in DOCKERFILE
    assert int(IMAGE["USER"]) > 0
    assert re.search(rf"--uid {IMAGE['USER']} .* --owner kuiper .* {IMAGE['VOLUME']}$", IMAGE["RUN"])


@pytest.mark.parametrize(("route", "status"), [("/healthz", 0), ("/v1/budgets", 1)])
def test_the_health_check_passes_only_on_a_200(sqlite_site, route, status):
    _, flag, code = json.loads(IMAGE["HEALTHCHECK"].partition("CMD")[2])
    assert f"'127.0.0.1', {IMAGE['EXPOSE']}" in code
    code = code.replace(IMAGE["EXPOSE"], str(urlsplit(sqlite_site.url).port)).replace("/healthz", route)

    done = subprocess.run([sys.executable, flag, code], capture_output=True)

    assert (done.returncode, done.stderr) == (status, b"")


def test_compose_gives_every_documented_setting_to_all_three_alike():
    documented = set(re.findall(r"^\| `([A-Z_]+)` \|", (ROOT / "docs/running.md").read_text(), re.MULTILINE))
    env = OURS["web"]["environment"]

    assert set(env) - {"PGPASSWORD"} == documented - {"KUIPER_DATA_DIR"}
    assert [service["environment"] for service in OURS.values()] == [env] * 3
    database, redis = urlsplit(env["DATABASE_URL"]), urlsplit(env["REDIS_URL"])
    assert (
        SERVICES[database.hostname]["environment"]["POSTGRES_USER"] == database.username == database.path[1:]
    )
    assert SERVICES[redis.hostname]["image"].startswith("redis:")


def test_compose_has_no_default_secret():
    env = OURS["web"]["environment"]

    assert env["PGPASSWORD"] == SERVICES["postgres"]["environment"]["POSTGRES_PASSWORD"]
    assert env["PGPASSWORD"].startswith("${POSTGRES_PASSWORD:?")
    assert env["KUIPER_SECRET_KEY"].startswith("${KUIPER_SECRET_KEY:?")
