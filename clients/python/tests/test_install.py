"""The package installs with pip, and its core needs nothing but the standard library."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["folder", "git"])
def test_pip_installs_it(source, tmp_path):
    repository = tmp_path / "repository"
    folder = repository / "clients" / "python"
    shutil.copytree(PACKAGE, folder, ignore=shutil.ignore_patterns("__pycache__", ".*_cache"))
    requirement = str(folder)
    if source == "git":
        git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        run(*git, "init")
        run(*git, "add", ".")
        run(*git, "commit", "--no-gpg-sign", "-m", "Add the package")
        requirement = f"git+{repository.as_uri()}#subdirectory=clients/python"

    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--target", site, requirement)

    # -S leaves out every other installed package.
    imported = run(sys.executable, "-S", "-c", "import indoubt; print(indoubt.__file__)", cwd=site)
    assert Path(imported.strip()).parent == site / "indoubt"
    assert (site / "indoubt" / "py.typed").exists()
    assert (site / "indoubt" / "adapters" / "temporal.py").exists()
