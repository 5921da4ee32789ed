"""The history subgraph's schema. It has no root fields, and only adds fields to Location and Station."""

from subgraphs.history.types import Location, Station
from subgraphs.shared.schema import subgraph_schema

schema = subgraph_schema(types=[Location, Station])
