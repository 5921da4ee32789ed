"""Generates random valid queries for any subgraph schema.

They use aliases, inline and named fragments, variables (given, defaulted and reused), @skip and @include,
abstract types and `_entities`.
"""

import json
from random import Random

from graphql import (
    get_named_type,
    is_abstract_type,
    is_enum_type,
    is_leaf_type,
    is_list_type,
    is_non_null_type,
    is_required_argument,
    is_union_type,
    parse,
    validate,
)

# Some aliases are also names of fields, so a value that is stored under the wrong key would be noticed.
ALIASES = ["a", "b", "c", "id", "name", "time"]


def random_queries(schema, examples, count):
    """Yields `count` pairs of query text and variables. The same arguments always give the same queries.

    `examples` lists the possible values of arguments. A key is an argument's name, a type's name, or both
    as `name: Type`. An optional argument without examples is left out. An enum needs no examples.
    """
    random = Random(1)
    while count:
        query = _RandomQuery(schema, examples, random)
        # Aliases can conflict, which makes a query invalid.
        if not validate(schema, parse(query.text)):
            count -= 1
            yield query.text, query.variables


class _RandomQuery:
    def __init__(self, schema, examples, random):
        self._schema, self._examples, self._random = schema, examples, random
        self._declarations, self._fragments = {}, []
        self.variables = {}
        body = self._selection_set(schema.query_type, random.randint(2, 4))
        declared = ", ".join(
            f"${name}: {type_}{default}" for name, (type_, default) in self._declarations.items()
        )
        self.text = " ".join([f"query({declared})" if declared else "", body, *self._fragments])

    def _chance(self, probability):
        return self._random.random() < probability

    def _selection_set(self, type_, depth):
        selections = [self._selection(type_, depth) for _ in range(self._random.randint(1, 3))]
        return f"{{ {' '.join(selections)} }}"

    def _selection(self, type_, depth):
        if self._chance(0.8 if is_abstract_type(type_) else 0.15):
            return self._fragment(type_, depth)
        fields = {} if is_union_type(type_) else type_.fields
        names = [
            name
            for name, field in fields.items()
            if name != "_service" and (depth > 0 or is_leaf_type(get_named_type(field.type)))
        ]
        alias = f"{self._random.choice(ALIASES)}: " if self._chance(0.25) else ""
        if not names or self._chance(0.05):
            return f"{alias}__typename{self._condition()}"
        # Fields with subfields are preferred, or most queries would be shallow.
        weights = [1 if is_leaf_type(get_named_type(fields[name].type)) else 2 for name in names]
        [name] = self._random.choices(names, weights)
        text = f"{alias}{name}{self._arguments(fields[name])}{self._condition()}"
        inner = get_named_type(fields[name].type)
        return text if is_leaf_type(inner) else f"{text} {self._selection_set(inner, depth - 1)}"

    def _fragment(self, type_, depth):
        if is_abstract_type(type_):
            type_ = self._random.choice(self._schema.get_possible_types(type_))
        on = self._random.choice([type_, type_, type_, *type_.interfaces])
        body = self._selection_set(on, depth - self._chance(0.3))
        if self._chance(0.6):
            return f"... on {on}{self._condition()} {body}"
        self._fragments.append(f"fragment F{len(self._fragments)} on {on} {body}")
        return f"...F{len(self._fragments) - 1}{self._condition()}"

    def _condition(self):
        if not self._chance(0.12):
            return ""
        value = self._chance(0.5)
        directive = self._random.choice(["skip", "include"])
        return f" @{directive}(if: {self._literal_or_variable('Boolean!', value, json.dumps(value))})"

    def _arguments(self, field):
        arguments = []
        for name, argument in field.args.items():
            named = get_named_type(argument.type)
            keys = (f"{name}: {named}", name, named.name)
            values = next((self._examples[key] for key in keys if key in self._examples), None)
            if values is None and is_enum_type(named):
                bare = argument.type.of_type if is_non_null_type(argument.type) else argument.type
                values = [list(named.values)] if is_list_type(bare) else list(named.values)
            if is_required_argument(argument) or (values and self._chance(0.7)):
                value = self._random.choice(values)
                literal = _literal(value, named)
                arguments.append(f"{name}: {self._literal_or_variable(str(argument.type), value, literal)}")
        return f"({', '.join(arguments)})" if arguments else ""

    def _literal_or_variable(self, type_, value, literal):
        if self._chance(0.5):
            return literal
        name = f"v{len(self._declarations)}"
        if type_ == "Boolean!" and self._chance(0.3):
            name = next((old for old, (of_type, _) in self._declarations.items() if of_type == type_), name)
        if name not in self._declarations:
            has_default = self._chance(0.3)
            self._declarations[name] = (type_, f" = {literal}" if has_default else "")
            if not has_default:
                self.variables[name] = value
        return f"${name}"


def _literal(value, type_):
    if isinstance(value, list):
        return f"[{', '.join(_literal(item, type_) for item in value)}]"
    if isinstance(value, dict):
        fields = getattr(type_, "fields", {})
        entries = (
            f"{key}: {_literal(item, get_named_type(fields[key].type) if fields else None)}"
            for key, item in value.items()
        )
        return f"{{{', '.join(entries)}}}"
    return value if is_enum_type(type_) else json.dumps(value)
