"""Typed settings, read from YAML."""

from collections import Counter
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from victor_edge.decisions.names import by_known_keys, explain, fold
from victor_edge.files import InputError
from victor_edge.files.text import read_text


class Config(BaseModel):
    """Keys ignore letter case, an empty one keeps its default, and a misspelt one is refused with the nearest."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        return by_known_keys(given, cls.model_fields)

    @classmethod
    def parse(cls, given: object, origin: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(f"{origin}: {explain(error)}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            """PyYAML would silently keep the last of two equal keys."""
            keys = Counter(fold(key.value) for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            if twice := [key for key, count in keys.items() if count > 1 and key != "<<"]:
                raise yaml.YAMLError(f"the key {twice[0]!r} appears twice")
            return super().construct_mapping(node, deep)

    try:
        document = yaml.load(read_text(path), Loader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected keys with values")
    return document
