"""The manual against the code."""

import re
import shlex
from itertools import takewhile
from pathlib import Path

import click
import pytest
import yaml

from victor_edge import EdgeSettings
from victor_edge.budget import BudgetSettings
from victor_edge.cli import main
from victor_edge.stages.distill import DistillRecipe

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("data/**/README.md"))]
OLD_MANUAL = ROOT / "tests/files/fixtures/0.2.0/manual.md"


def blocks(language, text):
    """A block that is marked `python notest` is not among them."""
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def examples():
    texts = {page.name: page.read_text() for page in MANUAL}
    for section in OLD_MANUAL.read_text().split("\n## ")[1:]:
        texts[f"0.2.0 {section.split()[0]}"] = section
    return [pytest.param(blocks("python", text), id=name) for name, text in texts.items() if blocks("python", text)]


@pytest.mark.parametrize("page", examples())
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    names = {"__name__": "example"}
    for example in page:
        exec(example, names)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_lead_to_files_and_headings():
    broken = []
    for page in [*PAGES, *ROOT.glob("notebooks/*.ipynb")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_page_and_picture_is_linked():
    text = "".join(page.read_text() for page in MANUAL)
    assert [file.name for file in ROOT.glob("docs/*") if not re.search(rf"[(/]{file.name}[#)]", text)] == []


@pytest.mark.parametrize("page", [*MANUAL, OLD_MANUAL], ids=lambda page: page.name)
def test_the_commands_and_their_options_exist(page):
    for line in re.findall(r"(?:^ *(?:\$ )?|`)victor-edge ([^`\n]+)", page.read_text(), re.MULTILINE):
        words, command = shlex.split(line, comments=True), main
        for word in takewhile(lambda word: not word.startswith("-"), words):
            if isinstance(command, click.Group):
                command = command.get_command(click.Context(command), word)
                assert command, line
        options = {"--help", *(name for option in command.params for name in option.opts + option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options, line


@pytest.mark.parametrize(
    ("page", "settings"), [("configuration", EdgeSettings), ("budget", BudgetSettings), ("teachers", DistillRecipe)]
)
def test_a_page_names_every_setting_and_shows_its_default(page, settings):
    text = (ROOT / f"docs/{page}.md").read_text()
    (shown,) = yaml.safe_load(blocks("yaml", text)[0]).values()
    defaults = settings().model_dump()
    assert shown == {key: defaults[key] for key in shown}
    assert [key for key in defaults if not re.search(rf"(`|--|--no-|  ){key}\b", text)] == []
