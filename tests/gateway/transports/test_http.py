import io
import json

import pytest

JSON = "application/json"
GRAPHQL = "application/graphql-response+json"
BROWSER = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
BOOK = {"query": "{ book { title } }"}
EMMA = {"data": {"book": {"title": "Emma"}}}
ECHO = "query Echo($v: JSON) { echo(value: $v) }"
RENAME = 'mutation Rename { rename(title: "Dubliners") { title } }'


async def post(http, body, accept=GRAPHQL, content_type=JSON):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"accept": accept, "content-type": content_type}
    return await http.post("/graphql", data=io.BytesIO(data), headers=headers)


async def status_and_code(response):
    result = await response.json(content_type=None)
    assert "data" not in result
    return response.status, result["errors"][0]["extensions"]["code"]


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("", JSON),
        ("*/*", JSON),
        (BROWSER, JSON),
        (GRAPHQL.upper(), GRAPHQL),
        (f"{JSON}, {GRAPHQL}", JSON),
        (f"{JSON};q=0.9, {GRAPHQL}; charset=utf-8", GRAPHQL),
        (f"*/*, {GRAPHQL}", GRAPHQL),
        (f"application/*, {JSON};q=0", GRAPHQL),
        (f"{GRAPHQL};q=high, {JSON}", JSON),
        (f"{GRAPHQL}, {JSON}, text/event-stream, multipart/mixed", GRAPHQL),
    ],
)
async def test_the_response_has_the_media_type_that_the_client_prefers(http, accept, expected):
    response = await post(http, BOOK, accept)
    assert response.headers["content-type"] == f"{expected}; charset=utf-8"
    assert await response.json(content_type=None) == EMMA


async def test_a_get_carries_variables_and_an_operation_name(http):
    parameters = {"query": f"{RENAME} {ECHO}", "operationName": "Echo", "variables": '{"v": "Москва & +"}'}
    response = await http.get("/graphql", params=parameters)
    assert await response.json() == {"data": {"echo": "Москва & +"}}


@pytest.mark.parametrize("accept", [JSON, "text/event-stream"])
async def test_a_mutation_runs_by_post_and_never_by_get(http, shelf, accept):
    response = await http.get("/graphql", params={"query": RENAME}, headers={"accept": accept})
    assert (response.status, response.headers["allow"], shelf.titles["1"]) == (405, "POST", "Emma")
    await (await post(http, {"query": RENAME}, accept)).read()
    assert shelf.titles["1"] == "Dubliners"


@pytest.mark.parametrize(("accept", "status"), [(JSON, 200), (GRAPHQL, 400)])
@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("{", "GRAPHQL_PARSE_FAILED"),
        ("{ nothing }", "GRAPHQL_VALIDATION_FAILED"),
        ("query($how: String!) { fail(how: $how) }", "BAD_USER_INPUT"),
    ],
)
async def test_the_status_of_a_request_error_follows_the_media_type(http, accept, status, query, code):
    assert await status_and_code(await post(http, {"query": query}, accept)) == (status, code)


async def test_a_partial_result_has_status_200(http):
    response = await post(http, {"query": '{ fail(how: "input") book { title } }'})
    result = await response.json(content_type=None)
    assert (response.status, result["data"]) == (200, {"fail": None, **EMMA["data"]})
    assert result["errors"][0]["extensions"]["code"] == "BAD_USER_INPUT"


@pytest.mark.parametrize(
    "body", [b"", b"{", b'{"query": "\xff"}', [BOOK], {}, {"query": 1}, {**BOOK, "variables": []}]
)
async def test_a_body_that_is_not_a_graphql_request_gets_400_with_either_media_type(http, body):
    for accept in (JSON, GRAPHQL):
        assert await status_and_code(await post(http, body, accept)) == (400, "BAD_USER_INPUT")


@pytest.mark.parametrize("parameters", [{}, {**BOOK, "variables": "{"}, {**BOOK, "extensions": "1"}])
async def test_a_url_that_is_not_a_graphql_request_gets_400(http, parameters):
    assert await status_and_code(await http.get("/graphql", params=parameters)) == (400, "BAD_USER_INPUT")


@pytest.mark.parametrize("content_type", ["", "text/plain", f"{JSON}; charset=utf-16"])
async def test_only_json_in_utf8_is_read(http, content_type):
    assert (await post(http, BOOK, content_type=content_type)).status == 415


async def test_other_methods_and_media_types_are_rejected(http):
    response = await http.put("/graphql", json=BOOK)
    assert (response.status, response.headers["allow"]) == (405, "GET, POST")
    assert (await post(http, BOOK, "application/xml")).status == 406
    assert (await post(http, {"query": "subscription { news { id } }"}, JSON)).status == 406


async def test_a_body_may_be_one_mebibyte_and_no_more(http):
    body = json.dumps(BOOK).encode().ljust(1024 * 1024)
    assert (await post(http, body)).status == 200
    assert await status_and_code(await post(http, body + b" ")) == (413, "LIMIT_EXCEEDED")


async def test_variables_may_nest_64_levels_and_no_more(http):
    def nested(levels):
        lists = levels - 1
        return f'{{"query": "{ECHO}", "variables": {{"v": {"[" * lists}{"]" * lists}}}}}'.encode()

    assert "errors" not in await (await post(http, nested(64), JSON)).json()
    for levels in (65, 100_000):
        assert await status_and_code(await post(http, nested(levels))) == (400, "LIMIT_EXCEEDED")


async def test_a_bug_in_the_gateway_is_logged_and_not_shown(http, engine, monkeypatch, caplog):
    monkeypatch.setattr(type(engine), "execute", lambda *_: {}["hunter2"])
    response = await post(http, BOOK)
    assert await status_and_code(response) == (500, "INTERNAL_SERVER_ERROR")
    assert "hunter2" not in await response.text()
    assert "hunter2" in caplog.text


async def test_a_browser_gets_graphiql_with_nothing_of_its_request_in_the_page(http):
    plain = await http.get("/graphql", headers={"accept": BROWSER})
    prefilled = await http.get("/graphql", params={"query": "</script>"}, headers={"accept": BROWSER})
    assert plain.content_type == "text/html"
    assert "default-src 'none'" in plain.headers["content-security-policy"]
    assert await prefilled.text() == await plain.text()


async def test_a_get_with_a_matching_etag_gets_304(http):
    async with http.get("/graphql", params={"query": "{ __typename }"}) as first:
        conditional_headers = {"If-None-Match": first.headers["ETag"]}
    async with http.get("/graphql", params={"query": "{ __typename }"}, headers=conditional_headers) as same:
        assert (same.status, await same.read(), same.headers["ETag"]) == (304, b"", first.headers["ETag"])
    async with http.get(
        "/graphql", params={"query": "{ other: __typename }"}, headers=conditional_headers
    ) as other:
        assert other.status == 200
