"""Fuzzes the REST and GraphQL APIs with schemathesis, signed in as an operator. For a longer run, set
FUZZ_EXAMPLES and FUZZ_SEED.
"""

import asyncio
import os
import sys
from pathlib import Path

import pytest
import pytest_asyncio
from graphql import build_schema, parse

from tests.support.installation import installation
from tests.support.sample_data import add_sample, long_timeout_settings

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(1800)]

EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "15")
SEED = os.environ.get("FUZZ_SEED", "1")
HOOKS = Path(__file__).with_name("hooks.py")
# A schema cannot express every rule (such as `from` before `to`), so these checks allow schema-valid data to
# be rejected.
REST_CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "unsupported_method",
    "allow_header_conformance",
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def fuzz(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzing")
    # Workers that make outgoing requests are left out, so that nothing calls an address that the fuzzer
    # generated.
    roles = [
        "gateway",
        "ingest",
        *(f"worker:{name}" for name in ("pipeline", "current", "forecasts", "history", "alerts")),
    ]
    async with installation(long_timeout_settings(folder), roles) as instance:
        key = await add_sample(instance)
        operator = (await instance.auth_headers("root", scopes=["admin"]))["Authorization"]
        (folder / "schemathesis.toml").write_text(_config(operator, key))

        async def run(path, *options):
            fixed = ["--seed", SEED, "--max-examples", EXAMPLES, "--generation-database", "none"]
            fixed += ["--max-redirects", "0", "--request-timeout", "120", "--suppress-health-check", "all"]
            process = await asyncio.create_subprocess_exec(
                *(
                    Path(sys.executable).with_name("schemathesis"),
                    "run",
                    instance.url + path,
                    *fixed,
                    *options,
                ),
                cwd=folder,
                # The environment has no proxy variables, so every request goes directly to loopback.
                env={"SCHEMATHESIS_HOOKS": str(HOOKS), "NO_COLOR": "1", "PYTHONUTF8": "1"},
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
            )
            report = (await process.communicate())[0].decode()
            print(report)
            return process.returncode

        yield run


def _config(operator, station_key):
    return f"""
        headers = {{ Authorization = "{operator}" }}
        warnings = {{ fail-on = ["missing_auth"] }}

        [[operations]]
        include-path = "/v1/telemetry"
        headers = {{ Authorization = "Bearer {station_key}" }}
    """


async def test_rest_has_no_server_error_and_conforms_to_its_openapi_description(fuzz):
    assert (
        await fuzz(
            "/openapi.json", "--checks", ",".join(REST_CHECKS), "--phases", "examples,coverage,fuzzing"
        )
        == 0
    )


async def test_graphql_has_no_server_error_and_conforms_to_its_schema(fuzz):
    assert await fuzz("/graphql", "--checks", "valid_graphql_response", "--phases", "fuzzing") == 0


@pytest.mark.parametrize(
    ("data", "is_valid"),
    [
        ({"days": [{"high": 1.5}, {"high": 2}]}, True),
        ({"days": None}, True),
        ({"days": [None]}, False),
        ({"days": [{"high": None}]}, False),
        ({"days": [{"high": "1.5"}]}, False),
        ({"days": [{}]}, False),
        ({"days": {"high": 1.5}}, False),
    ],
)
async def test_the_graphql_response_check_detects_a_schema_violation(data, is_valid):
    from tests.fuzzing.hooks import conforms

    schema = build_schema("type Query { days: [Day!] } type Day { high: Float! }")
    selections = parse("{ days { high } }").definitions[0].selection_set.selections
    assert conforms(schema, schema.query_type, selections, data) == is_valid
