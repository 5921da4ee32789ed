import asyncio
import os
import time

import pytest

from core.errors import BadInputError
from ingest.crawlers.parser_runner import MAX_INLINE_BYTES, ParserRunner
from ingest.parsers.cap import read_cap_feed
from ingest.parsers.nws import read_nws
from tests.support.fixtures import eventually
from tests.support.official_warnings import collection, document, feature

PADDING = b" " * MAX_INLINE_BYTES


@pytest.fixture(autouse=True)
def children_can_import_this_module(monkeypatch, pytestconfig):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))


def process_id(body):
    return os.getpid()


def crash(body):
    raise MemoryError("too much")


def hang(body, file):
    file.write_text(str(os.getpid()))
    time.sleep(60)


async def test_only_a_large_response_is_parsed_in_a_child_process():
    assert await ParserRunner().read(process_id, PADDING) == os.getpid()
    assert await ParserRunner().read(process_id, PADDING + b" ") != os.getpid()


async def test_the_child_gives_the_same_result_and_imports_nothing_from_the_working_directory(
    tmp_path, monkeypatch
):
    (tmp_path / "msgspec.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    listed, alert = collection(feature("a", "MOZ001")), document("a", "<circle>1,1 1</circle>")

    assert await ParserRunner().read(read_nws, listed + PADDING) == read_nws(listed)
    assert await ParserRunner().read(read_cap_feed, alert + PADDING, ["en"]) == read_cap_feed(alert, ["en"])


@pytest.mark.parametrize(
    ("parse", "cause"), [(read_nws, "^this is not JSON"), (crash, "MemoryError: too much")]
)
async def test_a_failure_in_the_child_process_is_reported(parse, cause):
    with pytest.raises(BadInputError, match=cause):
        await ParserRunner().read(parse, PADDING + b"?")


async def test_the_child_process_ends_when_the_crawl_is_cancelled(tmp_path):
    file = tmp_path / "pid"
    parse_task = asyncio.create_task(ParserRunner().read(hang, PADDING * 2, file))
    pid = int(await eventually(lambda: file.exists() and file.read_text()))

    parse_task.cancel()
    await asyncio.wait([parse_task])

    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
