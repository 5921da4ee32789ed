import os
import shutil

import pytest

from gateway.composition.composer import ComposerUnavailableError, CompositionError, compose

needs_node = pytest.mark.skipif(
    not shutil.which("npm") and not os.environ.get("CI"), reason="composing needs Node.js"
)

LINK = 'extend schema @link(url: "https://specs.apollo.dev/federation/v2.9", import: ["@key"])\n'
BOOKS = LINK + 'type Query { book: Book } "Книга" type Book @key(fields: "id") { id: ID! title: String }'
REVIEWS = LINK + 'type Book @key(fields: "id") { id: ID! stars: Int }'


@needs_node
def test_subgraphs_compose_to_the_same_supergraph_in_any_order():
    subgraphs = {"books": (BOOKS, "http://books/graphql"), "reviews": (REVIEWS, "http://reviews/graphql")}
    supergraph = compose(subgraphs)
    assert 'REVIEWS @join__graph(name: "reviews", url: "http://reviews/graphql")' in supergraph
    assert "stars: Int @join__field(graph: REVIEWS)" in supergraph
    assert "Книга" in supergraph
    assert compose(dict(reversed(subgraphs.items()))) == supergraph


@needs_node
@pytest.mark.parametrize(
    ("reviews", "finding"),
    [
        (REVIEWS.replace("stars: Int", "title: String"), "Book.title"),
        (LINK + "type {", r"\[reviews\] line 2"),
    ],
)
def test_a_failure_says_where_it_is(reviews, finding):
    with pytest.raises(CompositionError, match=finding):
        compose({"books": (BOOKS, "http://books"), "reviews": (reviews, "http://reviews")})


def test_without_node_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ComposerUnavailableError, match=r"Node\.js 18"):
        compose({"books": (BOOKS, "http://books")})
