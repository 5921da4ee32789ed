"""Reads the access tables in `tables/`, one for each subgraph. Each file may define:

FIELDS   One line per GraphQL field: its name, who may use it (a key of ALLOWED), and its arguments.
         `$name` stands for an id that `prepare` has set.
PARENT_FIELDS
         For each of the subgraph's types, the field through which a query reaches it. That field must
         return an object, not null. To reach that field by another way than its own type's, list the
         fields of that way after it.
ROUTES   One line per HTTP route: the method, the URL, the expected status for an anonymous caller, the
         owner, another user, a partner and an operator, and an optional JSON body. `$name` works here too.
prepare  Creates the data that the lines need, and puts its ids in `world.ids`. It runs again after each
         change that was allowed.
"""

import pkgutil
import re
from importlib import import_module
from typing import NamedTuple

from graphql import build_schema, get_named_type, is_leaf_type

from core.runtime.package_data import package_data
from tests.access import tables

API = build_schema((package_data("schema") / "api.graphql").read_text())
TABLES = {
    module.name: import_module(f"{tables.__name__}.{module.name}")
    for module in pkgutil.iter_modules(tables.__path__)
}

# "partner" has registered every operation as a persisted query, and "bare partner" has registered none.
CALLERS = ("anonymous", "owner", "other", "partner", "bare partner", "operator")
ALLOWED = {
    "anyone": {"anonymous", "owner", "other", "partner", "operator"},
    "users": {"owner", "other", "operator"},
    "owner": {"owner", "operator"},
    "owner-alone": {"owner"},
    # Other users are told that there is no such thing.
    "owner-unseen": {"owner"},
    "operator": {"operator"},
}
_ERROR_CODES = {"anonymous": "UNAUTHENTICATED", "bare partner": "PERSISTED_QUERY_REQUIRED"}


class FieldRow(NamedTuple):
    name: str
    who: str
    arguments: str = ""

    def expected(self):
        not_found = dict.fromkeys(["other", "operator"], "NOT_FOUND") if self.who == "owner-unseen" else {}
        codes = _ERROR_CODES | not_found
        return {
            caller: "allowed" if caller in ALLOWED[self.who] else codes.get(caller, "FORBIDDEN")
            for caller in CALLERS
        }


class RouteRow(NamedTuple):
    method: str
    url: str
    statuses: dict
    body: str


def _lines(table, name):
    return getattr(table, name, "").strip().splitlines()


def field_rows(table):
    return [FieldRow(*line.split(maxsplit=2)) for line in _lines(table, "FIELDS") if line]


def route_rows(table):
    rows = []
    for line in filter(None, _lines(table, "ROUTES")):
        method, url, anonymous, owner, other, partner, operator, *body = line.split(maxsplit=7)
        statuses = map(int, (anonymous, owner, other, partner, partner, operator))
        rows.append(RouteRow(method, url, dict(zip(CALLERS, statuses, strict=True)), "".join(body)))
    return rows


_ROWS = {row.name: row for table in TABLES.values() for row in field_rows(table)}
_PARENT_FIELDS = {
    type_: parent
    for table in TABLES.values()
    for type_, parent in getattr(table, "PARENT_FIELDS", {}).items()
}


def operation_for(row):
    """Returns the smallest operation that selects the field, and the path of field names that leads to it."""
    type_name, field = row.name.split(".")
    inner = (
        "" if is_leaf_type(get_named_type(API.get_type(type_name).fields[field].type)) else "{ __typename }"
    )
    path, parents = [], []
    while True:
        type_name, field = row.name.split(".")
        path.insert(0, field)
        inner = f"{{ {field}{f'({row.arguments})' if row.arguments else ''} {inner} }}"
        if type_name in ("Query", "Mutation", "Subscription"):
            break
        parent, *parents = parents or _PARENT_FIELDS[type_name].split()
        row = _ROWS[parent]
    variables = ", ".join(f"{name}: ID!" for name in sorted(set(re.findall(r"\$\w+", inner))))
    return f"{type_name.lower()} {f'({variables})' if variables else ''} {inner}", path
