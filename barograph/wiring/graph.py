"""Barograph's own graph: the list of its subgraphs, and the schema files composed from them.

A `config` is the path of a supergraph configuration file, with which users add their own subgraphs.
"""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from graphql import print_schema

from core.runtime.package_data import package_data
from gateway.composition.composer import compose
from gateway.composition.config import SubgraphSource, load_subgraphs, output_path
from gateway.supergraph import Supergraph

SUBGRAPHS = ("alert", "feed", "history", "location", "station", "trending", "user")

SCHEMA_FOLDER = package_data("schema")
SUPERGRAPH_FILE = SCHEMA_FOLDER / "supergraph.graphql"
API_FILE = SCHEMA_FOLDER / "api.graphql"


def subgraph_path(name: str) -> str:
    return f"/subgraphs/{name}"


def supergraph_file(config: Path | None) -> Path:
    return output_path(config) if config else SUPERGRAPH_FILE


def subgraph_sources(config: Path | None) -> dict[str, SubgraphSource]:
    """The SDL and URL of each subgraph in the config or, without one, of Barograph's own subgraphs."""
    return load_subgraphs(config, {"barograph": _built_in_sources}) if config else _built_in_sources()


def composed_files(sources: Mapping[str, SubgraphSource], config: Path | None) -> dict[Path, str]:
    """Composes the subgraphs, and returns the expected content of each generated file.

    With a config, that is its supergraph file. Without one, it is the files in `schema/`.
    """
    supergraph = compose({name: (source.sdl, source.url) for name, source in sources.items()})
    if config:
        return {output_path(config): supergraph}
    return {
        **{SCHEMA_FOLDER / "subgraphs" / f"{name}.graphql": source.sdl for name, source in sources.items()},
        SUPERGRAPH_FILE: supergraph,
        API_FILE: f"{print_schema(Supergraph.parse(supergraph).api_schema)}\n",
    }


def _built_in_sources() -> dict[str, SubgraphSource]:
    return {
        name: SubgraphSource(
            f"{import_module(f'subgraphs.{name}.schema').schema.as_str()}\n",
            f"http://127.0.0.1:4000{subgraph_path(name)}",
        )
        for name in SUBGRAPHS
    }
