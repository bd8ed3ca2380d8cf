"""What the wheel holds and what is pinned. `.ci/installed-package` installs the package and uses it."""

import subprocess
import sys
import tomllib
import zipfile
from importlib import metadata
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def files_under(folder, installed_as):
    found = [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return {f"{installed_as}/{path.relative_to(folder)}" for path in found}


def test_the_wheel_holds_every_package_template_and_static_file_and_no_tests(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())

    expected = files_under(ROOT / "templates", "kuiper/templates")
    expected |= files_under(ROOT / "static", "kuiper/static")
    for marker in [*ROOT.glob("*/__init__.py"), *ROOT.glob("client/*/__init__.py")]:
        if marker.parent.name not in ("tests", "benchmarks"):
            expected |= files_under(marker.parent, marker.parent.name)
    assert expected - packed == set()
    assert {name for name in packed - expected if ".dist-info/" not in name} == {"kuiper/docs/refusals.md"}


def test_every_library_that_is_needed_is_pinned_within_its_range():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if line and not line.startswith("#"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"].values()
    named = map(Requirement, chain(project["dependencies"], *extras))
    waiting = [needed for needed in named if needed.name != project["name"]]
    seen = set()
    while waiting:
        needed = waiting.pop()
        name = canonicalize_name(needed.name)
        assert name in pins, f"requirements.txt doesn't pin {name}."
        assert needed.specifier.contains(pins[name]), f"{name}=={pins[name]} is outside {needed}."
        for extra in {"", *needed.extras} - {extra for other, extra in seen if other == name}:
            seen.add((name, extra))
            # The pins are for CI's platform; elsewhere pip adds the few libraries that differ.
            platform = {"extra": extra, "python_version": "3.11", "sys_platform": "linux"}
            theirs = map(Requirement, metadata.requires(name) or [])
            waiting += [other for other in theirs if not other.marker or other.marker.evaluate(platform)]
