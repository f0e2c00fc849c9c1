"""The command that says what is wired and what is not."""

import sys
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

import click

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.files import InputError
from victor_edge.hosts.victor.finding import Check
from victor_edge.hosts.victor.settings import edge_settings
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.runtime.selfcheck import self_check

_COLOURS = {"ok": "green", "off": "yellow", "broken": "red"}


@click.command()
@click.option("--settings", type=Path, help="Try the model of this YAML file, not that of Victor's settings.")
def doctor(settings: Path | None) -> None:
    """Check the model, and what of it is wired into Victor. The exit status is 1 if something is broken."""
    in_victor, victors_file = _victor()
    try:
        chosen = EdgeSettings.from_yaml(settings) if settings else _as_if_enabled(victors_file)
        findings = [*_models(chosen), *in_victor]
    except InputError as error:
        findings = [Check("model", "broken", str(error)), *in_victor]
    for part, state, detail in findings:
        click.echo(f"{click.style(f'{state:<7}', fg=_COLOURS[state])} {part:<12} {detail}")
    sys.exit(int(any(finding.state == "broken" for finding in findings)))


def _victor() -> tuple[list[Check], Path | None]:
    if not any(distributions(name="victor-ai")):
        return [Check("victor", "off", f"victor-ai is not installed for {sys.executable}")], None
    try:
        from victor_edge.hosts.victor import checks, wiring
    except Exception as error:
        return [Check("victor", "broken", f"the plug-in cannot import this Victor: {error}")], None
    return list(checks.findings()), wiring.SETTINGS_FILE


def _as_if_enabled(victors_file: Path | None) -> EdgeSettings:
    """The model is worth trying before it is switched on."""
    return edge_settings(victors_file).model_copy(update={"enabled": True}) if victors_file else EdgeSettings()


def _models(settings: EdgeSettings) -> Iterator[Check]:
    if not settings.enabled or settings.provider == "disabled":
        yield Check("model", "off", "the settings leave every decision to rules")
        return
    embedded = settings.provider == "embedded"
    if embedded and (problem := self_check(settings)):
        yield Check("model", "broken", problem)
        return
    # A trial must not cost money, or end up among the user's examples.
    trial: dict[str, object] = {"cloud_fallback": None, "log": None, "decisions": {}}
    with EdgeModelProvider(settings.model_copy(update=trial | {"timeout_ms": settings.patient_ms})) as edge:
        problem = edge.classify_sync("ERROR_CLASSIFICATION", "connection reset by peer").error
        name = settings.model or (SHIPPED.name if embedded else "Ollama's default model")
        yield Check("model", "broken" if problem else "ok", problem or f"{name} answers")
        if embedded:
            request = {"user_message": "show the file", "available_tools": ["read_file", "send_mail"]}
            problem = edge.classify_sync("TOOL_SELECTION", request).error
            yield Check("retriever", "broken" if problem else "ok", problem or "it ranks tools")
