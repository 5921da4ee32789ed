"""Checks that every case of the public federation gateway audit is planned into valid subgraph fetches."""

import json

import pytest
from graphql import parse, validate

from gateway.engine import Engine
from gateway.errors import RequestError
from gateway.supergraph import Supergraph
from tests.gateway.subgraph_schema import subgraph_schema
from tests.support.external_data import shared_path

SUITES = sorted(cases.parent for cases in shared_path("federation/audit").glob("*/cases.json"))


@pytest.mark.parametrize("suite", SUITES, ids=lambda suite: suite.name)
def test_each_case_plans_into_valid_fetches_or_is_rejected_as_expected(suite):
    engine = Engine(Supergraph.parse((suite / "supergraph.graphql").read_text()), {})
    schemas = {file.stem: subgraph_schema(file.read_text()) for file in (suite / "subgraphs").iterdir()}
    for case in json.loads((suite / "cases.json").read_text()):
        if case["expected"].get("data") is None:
            with pytest.raises(RequestError):
                engine.prepare(case["query"], None)
            continue
        plan = engine.plan(engine.prepare(case["query"], None))
        fetches = [fetch for stage in plan.stages for fetch in stage]
        assert fetches
        for fetch in fetches:
            assert validate(schemas[fetch.subgraph], parse(fetch.query)) == [], str(plan)
