"""Typed settings, read from YAML."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from victor_edge.decisions.names import explain, resolve
from victor_edge.files import InputError


class Config(BaseModel):
    """Keys ignore letter case, an empty one keeps its default, and a misspelt one is refused with the nearest."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        named = {resolve("key", key, cls.model_fields): value for key, value in given.items()}
        return {key: value for key, value in named.items() if value is not None}

    @classmethod
    def parse(cls, given: object, origin: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(f"{origin}: {explain(error)}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    import yaml

    try:
        document = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected keys with values")
    return document
