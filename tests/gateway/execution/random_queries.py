"""Generates random queries with fragments, variables, `@skip` and `@include`, and aliases that shadow key
fields.
"""

import json

from graphql import get_named_type, is_abstract_type, is_leaf_type, is_union_type

_ALIASES = [
    "id",
    "isbn",
    "email",
    "card",
    "price",
    "deposit",
    "id_2",
    "_",
    "_entities",
    "x",
    "serial",
    "size",
]
_ARGUMENTS = {
    "id": ("ID!", ["b1", "b2", "b3", "f1", "none"]),
    "email": ("String!", ["ada@example.org", "cy@example.org"]),
    "currency": ("String!", ["EUR", "USD"]),
    "first": ("Int", [0, 1, 3]),
    "flag": ("Flag", ["RED", "BLUE", None]),
}


class RandomQuery:
    """Aliases may conflict, so the caller must discard the queries that fail validation."""

    def __init__(self, schema, random, *, mutation=False):
        self.variables = {}
        self._schema = schema
        self._random = random
        self._declared = []
        self._fragments = []
        body = self._selection(schema.mutation_type if mutation else schema.query_type, random.randint(2, 4))
        head = "mutation" if mutation else "query"
        head += f"({', '.join(self._declared)})" if self._declared else ""
        self.text = " ".join([head, body, *self._fragments])

    def _selection(self, type_, depth):
        return "{ " + " ".join(self._item(type_, depth) for _ in range(self._random.randint(1, 3))) + " }"

    def _item(self, type_, depth):
        if self._random.random() < (0.5 if is_abstract_type(type_) else 0.12):
            return self._fragment(type_, depth)
        fields = {} if is_union_type(type_) else type_.fields
        names = [
            name for name, field in fields.items() if depth > 0 or is_leaf_type(get_named_type(field.type))
        ]
        name = self._random.choice([*names, *names, "__typename"])
        alias = f"{self._random.choice(_ALIASES)}: " if self._random.random() < 0.25 else ""
        if name == "__typename":
            return f"{alias}{name}{self._condition()}"
        arguments = [f"{argument}: {self._value(argument)}" for argument in fields[name].args]
        text = f"{alias}{name}{'(' + ', '.join(arguments) + ')' if arguments else ''}{self._condition()}"
        inner = get_named_type(fields[name].type)
        return text if is_leaf_type(inner) else f"{text} {self._selection(inner, depth - 1)}"

    def _fragment(self, type_, depth):
        member = (
            self._random.choice(self._schema.get_possible_types(type_)) if is_abstract_type(type_) else type_
        )
        on = self._random.choice([member, member, *member.interfaces])
        body = self._selection(on, depth - self._random.randint(0, 1))
        if self._random.random() < 0.6:
            return f"... on {on}{self._condition()} {body}"
        self._fragments.append(f"fragment F{len(self._fragments)} on {on} {body}")
        return f"...F{len(self._fragments) - 1}{self._condition()}"

    def _condition(self):
        if self._random.random() > 0.12:
            return ""
        return (
            f" @{self._random.choice(['skip', 'include'])}(if: {self._argument('Boolean!', [True, False])})"
        )

    def _value(self, name):
        if name == "filter":
            return f"{{ flags: [{self._argument('Flag!', ['RED', 'BLUE'])}], first: {self._value('first')} }}"
        return self._argument(*_ARGUMENTS[name])

    def _argument(self, type_, values):
        value = self._random.choice(values)
        literal = value if value and type_.startswith("Flag") else json.dumps(value)
        form = self._random.choice(["literal", "literal", "literal", "given", "given", "default", "reused"])
        if form == "literal":
            return literal
        same_type = [
            declaration.partition(":")[0] for declaration in self._declared if declaration.split()[1] == type_
        ]
        if form == "reused" and same_type:
            return self._random.choice(same_type)
        name = f"r{len(self._declared) + 1}"
        if form != "default":
            self.variables[name] = value
        self._declared.append(f"${name}: {type_}" + (f" = {literal}" if form == "default" else ""))
        return f"${name}"
