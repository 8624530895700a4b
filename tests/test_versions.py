"""Files that repeat a Python or JAX version agree with the file that defines it."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def find_version(pattern, name):
    (version,) = re.findall(pattern, (ROOT / name).read_text("utf-8"), re.MULTILINE)
    return version


def test_the_docker_image_uses_the_projects_python():
    expected = (ROOT / ".python-version").read_text().strip()
    assert find_version(r"^FROM python:([\d.]+)", "launch/Dockerfile") == expected


def test_ci_runs_both_ends_of_the_supported_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    oldest_jax = find_version(r"jax==([\d.]+\d)", ".ci/smoke-test")
    newest_jax = find_version(r"^jax==(.+)", "constraints.txt")
    assert f"jax>={oldest_jax},<={newest_jax}" in project["dependencies"]
    assert project["requires-python"] == ">=" + find_version(r"python=([\d.]+)", ".ci/smoke-test")
