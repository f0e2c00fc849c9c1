import contextlib

import pytest
from click.testing import CliRunner

from victor_edge.cli import main


@pytest.fixture(scope="session")
def edge_command(root):
    """Runs `victor-edge` in the repository's root, where the recipes' paths start."""

    def run(*arguments, status=0):
        with contextlib.chdir(root):
            result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture(scope="session")
def tiny_run(edge_command, tmp_path_factory):
    """The folder of a whole run of the tiny recipe."""
    folder = tmp_path_factory.mktemp("tiny")
    edge_command("all", "--config", "configs/tiny.yaml", "--out", folder)
    return folder


@pytest.fixture
def tiny_recipe(root, tmp_path):
    """Writes a recipe that differs from the tiny one by the given YAML."""

    def write(text):
        path = tmp_path / "recipe.yaml"
        path.write_text(f"extends: {root / 'configs/tiny.yaml'}\n{text}")
        return path

    return write
