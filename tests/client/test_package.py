"""`.ci/installed-package` installs the client's own package and uses it."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_clients_package_has_the_servers_version_ranges_and_extras():
    server, client = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "client")
    )
    assert client["version"] == server["version"]
    assert set(client["dependencies"]) <= set(server["dependencies"])
    assert client["optional-dependencies"].items() <= server["optional-dependencies"].items()
