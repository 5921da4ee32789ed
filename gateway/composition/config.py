"""Reads the list of subgraphs to compose from a `supergraph.yaml` in the format of Apollo's Rover.

Barograph adds two keys: `output` is the file to write the supergraph to, and `include` adds a built-in set of
subgraphs.
"""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml

from core.errors import BadInputError
from gateway.composition.introspection import subgraph_sdl
from gateway.files import read_text

_ENV_VARIABLE = re.compile(r"\$\{env\.(\w+)(?::-([^}]*))?\}")


@dataclass(frozen=True)
class SubgraphSource:
    """A subgraph's schema, its routing URL, and the file that the schema was read from, if any."""

    sdl: str
    url: str
    file: Path | None = None


IncludableSubgraphs = Mapping[str, Callable[[], Mapping[str, SubgraphSource]]]
"""The sets of subgraphs that the `include` key can refer to, by name."""


class _Schema(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    file: str | None = None
    subgraph_url: str | None = None
    introspection_headers: dict[str, str] = {}
    sdl: str | None = None


class _Subgraph(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    schema: _Schema
    routing_url: str | None = None


class _Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    subgraphs: dict[str, Any] = {}
    federation_version: Any = None
    output: str = "supergraph.graphql"
    include: list[str] = []


class _UniqueKeyLoader(yaml.SafeLoader):
    """Rejects duplicate keys. PyYAML would keep the last one, and so silently drop a subgraph."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"`{key.value}` is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return node


def output_path(path: Path) -> Path:
    return path.parent / _read_config(path).output


def load_subgraphs(path: Path, includable: IncludableSubgraphs) -> dict[str, SubgraphSource]:
    config = _read_config(path)
    sources: dict[str, SubgraphSource] = {}
    for name in config.include:
        if name not in includable:
            raise BadInputError(f"{path}: cannot include `{name}`; choose from: {', '.join(includable)}")
        sources |= includable[name]()
    for name, entry in config.subgraphs.items():
        if name in sources:
            raise BadInputError(f"{path}: an included subgraph is already named `{name}`; rename yours")
        try:
            sources[name] = _load_subgraph(msgspec.convert(entry, _Subgraph), path.parent)
        except (BadInputError, msgspec.ValidationError) as error:
            raise BadInputError(f"{path}: subgraph `{name}`: {error}") from None
    if not sources:
        raise BadInputError(f"{path} names no subgraphs; list them under `subgraphs:`")
    return sources


def _read_config(path: Path) -> _Config:
    try:
        return msgspec.convert(yaml.load(read_text(path), _UniqueKeyLoader) or {}, _Config)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInputError(f"{path}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, msgspec.ValidationError, ValueError, RecursionError) as error:
        raise BadInputError(f"{path} is not a supergraph config: {str(error).splitlines()[0]}") from None


def _load_subgraph(subgraph: _Subgraph, folder: Path) -> SubgraphSource:
    schema = subgraph.schema
    if sum(bool(option) for option in (schema.file, schema.subgraph_url, schema.sdl)) != 1:
        raise BadInputError("give `schema` exactly one of `file`, `subgraph_url` and `sdl`")
    url = _expand_env(subgraph.routing_url or schema.subgraph_url or "")
    if not url:
        raise BadInputError("give it a `routing_url`, where the gateway will call it")
    if schema.file:
        file = folder / _expand_env(schema.file)
        return SubgraphSource(read_text(file), url, file)
    if schema.subgraph_url:
        headers = {name: _expand_env(value) for name, value in schema.introspection_headers.items()}
        return SubgraphSource(subgraph_sdl(_expand_env(schema.subgraph_url), headers), url)
    return SubgraphSource(schema.sdl or "", url)


def _expand_env(text: str) -> str:
    """Replaces each `${env.NAME}` or `${env.NAME:-default}` with the environment variable's value."""

    def value(match: re.Match[str]) -> str:
        env_value: str | None = os.environ.get(match[1], match[2])
        if env_value is None:
            raise BadInputError(f"the environment variable {match[1]} is not set")
        return env_value

    return _ENV_VARIABLE.sub(value, text)
