"""Tests the `barograph schema` commands on a small example schema of books."""

import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from graphql import build_schema, graphql_sync

from barograph.cli import main
from tests.support.asgi_server import free_port

needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="Node.js and npm are not installed")

OLD = """type Query {
  books(filter: Filter, old: Int @deprecated): [Book]
}
type Book {
  title: String!
  isbn: String
}
input Filter { genre: Genre }
enum Genre { CRIME DRAMA }
"""
NO_ISBN = OLD.replace("isbn", "isbn13")
LINK = (
    'extend schema @link(url: "https://specs.apollo.dev/federation/v2.9", '
    'import: ["@key", "@inaccessible"])\n'
)
BOOKS = LINK + 'type Query { book: Book }\ntype Book @key(fields: "id") { id: ID! isbn: String }'
PRICES = LINK + 'type Book @key(fields: "id") { id: ID! price: Int }'
CONFIG = f"""federation_version: =2.9.0
subgraphs:
  books:
    routing_url: ${{env.BOOKS_URL:-http://127.0.0.1:4001}}
    schema: {{file: books.graphql}}
  prices:
    routing_url: http://127.0.0.1:4002
    schema: {{sdl: {json.dumps(PRICES)}}}
"""


@pytest.fixture
def schema(tmp_path, monkeypatch, capsys):
    """Writes the files and runs a `schema` command. Returns its exit status, stdout lines and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BAROGRAPH_DATA", str(tmp_path / "data"))
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)

    def run(arguments, files=None):
        for name, text in (files or {}).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        monkeypatch.setattr("sys.argv", ["barograph", "schema", *arguments.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        return stopped.value.code or 0, printed.out.splitlines(), printed.err

    return run


@contextmanager
def graphql_server(sdl, root=None, rejects="nothing at all"):
    """Serves a schema on loopback, and responds with 400 to any query that contains `rejects`."""
    served = build_schema(sdl)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            query = json.loads(self.rfile.read(int(self.headers["content-length"])))["query"]
            self.send_response(400 if rejects in query else 200)
            self.end_headers()
            self.wfile.write(json.dumps(graphql_sync(served, query, root, self.headers).formatted).encode())

        def log_message(self, *_): ...

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/graphql"
        finally:
            server.shutdown()


def test_a_breaking_change_is_reported_with_the_operations_that_it_breaks(schema):
    files = {
        "old": OLD,
        "new": NO_ISBN,
        "app/a.graphql": "query Shelf { books { ...Cover } } query Titles { books { title } }",
        "app/parts/b.gql": b"\xef\xbb\xbffragment Cover on Book { ...N }\r\nfragment N on Book { isbn }",
        "app/empty.graphql": "# Nothing yet",
        "app/schema.graphql": OLD,
        "app/node_modules/c.graphql": "{ other }",
    }
    assert schema("check --schema new --against old --operations app", files)[:2] == (
        1,
        [
            "new:4: breaking: Field Book.isbn was removed.",
            "app/parts/b.gql:2: operation: Shelf: Cannot query field 'isbn' on type 'Book'.",
        ],
    )


def test_an_operation_that_still_validates_can_be_broken_by_its_result_or_variable_types(schema):
    queries = "query A { books { title } }\nquery B($f: Filter) { books(filter: $f) { isbn } }\n"
    new = OLD.replace("String!", "String").replace(" DRAMA", "")
    files = {"old": OLD, "new": new, "q.gql": queries + "query C { books { isbn } }"}
    assert schema("check --schema new --against old --operations q.gql", files)[1][2:] == [
        "q.gql:1: operation: A: Field Book.title changed type from String! to String.",
        "q.gql:2: operation: B: Enum value Genre.DRAMA was removed.",
    ]


def test_a_files_own_fragment_comes_first_and_an_ambiguous_one_is_reported(schema):
    files = {
        "new": OLD,
        "q/a.gql": "query A { books { ...F } } fragment F on Book { title }",
        "q/b.gql": "fragment F on Book { isbn }",
        "q/c.gql": "query C { books { ...F } }",
        "q/d.gql": "query D {\n books {",
    }
    assert schema("check --schema new --operations q", files)[1] == [
        "q/d.gql:2: operation: d.gql: Syntax Error: Expected Name, found <EOF>.",
        "q/a.gql:1: operation: C: There can be only one fragment named 'F'.",
    ]


def test_a_manifests_operations_are_named_by_their_ids(schema):
    manifest = json.dumps({"a1": "query Shelf { books { isbn } }", "b2": "{ books { title } }"})
    assert schema("check --schema new --operations m.json", {"new": NO_ISBN, "m.json": manifest})[:2] == (
        1,
        ["m.json: operation: Shelf (a1): Cannot query field 'isbn' on type 'Book'."],
    )


def test_a_dangerous_change_is_reported_and_fails_only_when_strict(schema):
    files = {"old": OLD, "new": OLD.replace("DRAMA", "DRAMA POETRY")}
    lines = ["new:9: dangerous: Enum value Genre.POETRY was added."]
    assert schema("check --schema new --against old", files)[:2] == (0, lines)
    assert schema("check --schema new --against old --strict")[:2] == (1, lines)


def test_a_pasted_finding_stays_allowed_when_lines_move_and_allows_no_other(schema):
    _, [line], _ = schema("check --schema new --against old", {"old": OLD, "new": NO_ISBN})
    command = "check --schema moved --against old --allow allowed"
    assert schema(command, {"allowed": f"# Unused.\n\n{line}\n", "moved": "\n\n" + NO_ISBN})[:2] == (0, [])
    assert schema(command, {"moved": NO_ISBN.replace("title", "name")})[:2] == (
        1,
        ["moved:4: breaking: Field Book.title was removed."],
    )
    assert "Allowed, but not found: breaking: Field Book.isbn" in schema(command, {"moved": OLD})[2]


def test_annotations_on_github_are_escaped(schema, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    files = {
        "old": 'type Query { a(x: String = "5%"): Int }',
        "a,b:c": 'type Query { a(x: String = ""): Int }',
    }
    assert schema("check --schema a,b:c --against old", files)[1][1] == (
        "::warning file=a%2Cb%3Ac,line=1,title=Schema check%3A dangerous::"
        'Query.a(x:) has changed defaultValue from "5%25" to "".'
    )


@pytest.mark.parametrize("rejects", ["nothing at all", "isOneOf"])
def test_a_running_server_is_introspected_even_an_older_one(schema, rejects):
    with graphql_server(NO_ISBN, rejects=rejects) as url:
        status, lines, _ = schema(f"check --schema {url} --against old", {"old": OLD})
    assert (status, lines) == (1, ["old:6: breaking: Field Book.isbn was removed."])


@pytest.mark.parametrize(
    ("arguments", "text", "reason"),
    [
        ("--schema absent", "", "absent: No such file"),
        ("--schema f", "type Query {\n a", "f:2: not a valid schema"),
        ("--schema f", BOOKS, "--compose --config"),
        ("--schema f", OLD.encode("utf-16"), "not UTF-8"),
        ("--schema ok --operations f", "fragment F on Book { isbn }", "holds no operations"),
        ("--schema ok --allow f", "Book.isbn", "f:1: not a finding"),
        ("--compose --config f", "subgraphs: [", "f:1: not valid YAML"),
        ("--compose --config f", "subgraph: {}", "unknown field `subgraph`"),
        ("--compose --config f", "subgraphs:\n  a: {}\n  a: {}", "f:3: not valid YAML: `a` is given twice"),
        (
            "--compose --config f",
            "subgraphs: {a: {schema: {file: ok}}}",
            "subgraph `a`: give it a `routing_url`",
        ),
        ("--compose --config f", "subgraphs: {a: {schema: {}}}", "exactly one of"),
        ("--compose --config f", "include: [other]", "choose from: barograph"),
        ("--compose --config f", "", "names no subgraphs"),
    ],
)
def test_it_exits_2_with_one_line_when_it_cannot_check(schema, arguments, text, reason):
    status, lines, errors = schema(f"check {arguments}", {"ok": OLD, "f": text})
    assert (status, lines, errors.count("\n")) == (2, [], 1)
    assert reason in errors


def test_a_server_that_is_down_cannot_be_checked(schema):
    status, _, errors = schema(f"check --schema http://127.0.0.1:{free_port()}/graphql")
    assert status == 2
    assert "could not get the schema" in errors


@needs_node
def test_a_config_is_composed_and_then_found_stale_or_failing(schema):
    files = {"g/config.yaml": CONFIG, "g/books.graphql": BOOKS}
    assert schema("compose --config g/config.yaml", files)[:2] == (0, ["g/supergraph.graphql"])
    shutil.copy("g/supergraph.graphql", "released")
    check = "check --compose --config g/config.yaml --against released"
    assert schema(check)[:2] == (0, [])

    hidden = BOOKS.replace("isbn: String", "isbn: String @inaccessible")
    status, [stale, removed], _ = schema(check, {"g/books.graphql": hidden})
    assert status == 1
    assert stale.startswith("g/supergraph.graphql: composition: supergraph.graphql is stale")
    assert removed.endswith(": breaking: Field Book.isbn was removed.")

    status, [clash], _ = schema(check, {"g/books.graphql": BOOKS.replace("isbn: String", "price: Int")})
    assert status == 1
    assert clash.startswith('composition: Non-shareable field "Book.price"')
    _, [typo], _ = schema(check, {"g/books.graphql": BOOKS[:-1]})
    assert typo.startswith("g/books.graphql:3: composition: [books] Syntax Error")


@needs_node
def test_a_running_subgraph_is_composed_with_ours_and_planned(schema, monkeypatch):
    monkeypatch.setenv("TOKEN", "sesame")
    root = {"_service": lambda info: {"sdl": BOOKS} if info.context["x-token"] == "sesame" else None}
    with graphql_server("type Query { _service: S } type S { sdl: String }", root) as url:
        source = {"subgraph_url": url, "introspection_headers": {"X-Token": "${env.TOKEN}"}}
        config = {"output": "out/s", "include": ["barograph"], "subgraphs": {"books": {"schema": source}}}
        assert schema("compose --config c", {"c": json.dumps(config)})[:2] == (0, ["out/s"])
    assert url in Path("out/s").read_text()

    query = 'query A($b: Boolean!) { book @include(if: $b) { isbn } station(id: "1") { id } }'
    query += " query B { __typename }"
    plan = "plan q --supergraph out/s --operation A"
    assert "isbn" in "".join(schema(plan + ' --variables {"b":true}', {"q": query})[1])
    without = "".join(schema(plan)[1])
    assert "station" in without
    assert "isbn" not in without


def test_a_query_that_cannot_be_planned_is_rejected_with_its_line_number(schema):
    assert schema("plan q", {"q": "{\n nothing }"}) == (
        1,
        [],
        "barograph: q:2: Cannot query field 'nothing' on type 'Query'.\n",
    )
