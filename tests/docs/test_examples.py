"""Every code block in the manual runs as written, unless `expectations.py` says why it cannot."""

import json
import re
import subprocess
from contextlib import closing

import pytest
import yaml

from tests.docs.expectations import EXPECTED_OUTPUT, EXTRA_COMMANDS, NOT_RUN
from tests.docs.pages import PAGES, Block, blocks
from tests.docs.prerequisites import prerequisites
from tests.docs.reader import Reader
from tests.docs.terminal import BAROGRAPH_SERVER
from tests.support.fixtures import eventually, seeded_embedded_settings

# Blocks in these languages are samples of output or data, so they are not run. test_diagram.py renders
# the Mermaid blocks.
SAMPLE_LANGUAGES = {"text", "http", "csv", "ini", "json", "jsonl", "yaml", "mermaid"}
PARSERS = {
    "json": json.loads,
    "jsonl": lambda text: [json.loads(line) for line in text.splitlines()],
    "yaml": yaml.safe_load,
    "sh": lambda text: subprocess.run(["bash", "-n"], input=text, text=True, check=True),
}


def examples(page):
    return [
        block
        for block in blocks(page)
        if (block.file or block.language not in SAMPLE_LANGUAGES)
        and not block.text.startswith(tuple(NOT_RUN.get(page, ())))
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) or page in EXPECTED_OUTPUT])
async def test_a_reader_can_follow_the_page(page, site, tmp_path, tmp_path_factory):
    if any("--demo" in block.text for block in examples(page)):
        # The demo simulates no forecasts or posts in a database that has other data, so it gets a new one.
        site = site._replace(
            spare_data=seeded_embedded_settings(tmp_path_factory.mktemp("new")).data, operator={}
        )
    starts_a_server = any(re.search(BAROGRAPH_SERVER, block.text) for block in examples(page))
    reader = Reader(site, tmp_path, starts_a_server)
    with closing(reader.terminal):
        async with prerequisites(page, reader):
            for block in examples(page):
                await reader.follow(block)
            if page in EXTRA_COMMANDS:
                await reader.terminal.paste(reader.with_free_ports(EXTRA_COMMANDS[page]))

            def has_expected_output():
                output = reader.output()
                assert [
                    pattern for pattern in EXPECTED_OUTPUT.get(page, ()) if not re.search(pattern, output)
                ] == [], output
                return True

            await eventually(has_expected_output)


@pytest.mark.parametrize(
    ("language", "text", "error"),
    [
        ("sh", "barograph no-such-command\ntrue\n", "No such command"),
        ("sh", 'export A="$(curl localhost:4000/nothing)"\n', "404"),
        ("sh", """curl localhost:4000/graphql --json '{"query": "{ nothing }"}'\n""", "errors"),
        ("sh", "barograph serve --role none\n", "there is no role"),
        ("sh", "echo sudo\n", "list it in NOT_RUN"),
        ("graphql", "{ nothing }", "Cannot query field"),
        ("graphql", 'mutation { saveLocation(locationId: "0") { id } }', "NOT_FOUND"),
        (
            "graphql",
            '{ location(id: "2643743") { history(from: "1999-01-01", to: "1999-01-01") { low } } }',
            "history",
        ),
        ("js", "console.log(1)", "list it in NOT_RUN"),
    ],
)
async def test_a_wrong_example_is_noticed(site, tmp_path, language, text, error):
    reader = Reader(site, tmp_path, starts_a_server=False, retry_seconds=0)
    with closing(reader.terminal), pytest.raises(AssertionError, match=error):
        await reader.follow(Block("here", language, None, text))


def test_each_entry_of_not_run_matches_exactly_one_block():
    for page, reasons in NOT_RUN.items():
        for start in reasons:
            assert sum(block.text.startswith(start) for block in blocks(page)) == 1, (page, start)


def test_even_the_blocks_that_do_not_run_are_well_formed():
    for block in (block for page in PAGES for block in blocks(page)):
        assert block.language, f"{block.position} names no language"
        if block.language in PARSERS:
            assert PARSERS[block.language](block.text), block.position
