"""Where the `model` setting points."""

from pathlib import Path

SHIPPED = Path(__file__).parents[2] / "model" / "victor-edge.gguf"


def locate(model: str | None) -> Path:
    """Downloads `hf:owner/name` if it is not in the cache. Raises ModelUnavailable if that fails."""
    if model and model[:3].lower() == "hf:":
        from victor_edge.runtime.embedded.hub import download

        return download(model[3:], SHIPPED.name)
    return Path(model).expanduser() if model else SHIPPED
