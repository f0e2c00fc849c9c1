"""Where the `model` setting points."""

from pathlib import Path

SHIPPED = Path(__file__).parents[2] / "model" / "victor-edge.gguf"


def locate(model: str | None) -> Path:
    return Path(model).expanduser() if model else SHIPPED
