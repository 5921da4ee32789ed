"""The data of the library test graph. A field whose value is an exception raises it when resolved."""

from graphql import GraphQLError


def failing(message):
    return GraphQLError(message, extensions={"code": "NOT_FOUND"})


def _member(name, number, nickname, age):
    email = f"{name}@example.org"
    return {
        "__typename": "Member",
        "email": email,
        "card": {"number": number},
        "nickname": nickname,
        "age": age,
    }


def _book(number, euros, **fields):
    def price(currency):
        return euros * 2 if currency == "USD" and isinstance(euros, int) else euros

    ids = {"__typename": "Book", "id": f"b{number}", "isbn": f"isbn-{number}"}
    return ids | {"price": price, "weight": number, "format": "PAPER"} | fields


class Records:
    def __init__(self):
        ada = _member("ada", 1, "Ada", 36)
        bo = _member("bo", 2, None, 20)
        cy = _member("cy", 3, failing("No nickname"), failing("No age"))
        b1 = _book(1, 10, title="Tides", pages=100, author=ada, stars=4.5)
        b2 = _book(2, 20, title="Clouds", pages=200, author=bo, stars=None)
        b3 = _book(3, failing("No price"), title=failing("No title"), pages=failing("No pages"), author=cy)
        film = {
            "__typename": "Film",
            "id": "f1",
            "title": "Rain",
            "minutes": 90,
            "stars": failing("No stars"),
        }
        loans = [
            {"id": f"l{number}", "book": book, "borrower": member}
            for number, (book, member) in enumerate([(b1, bo), (b1, ada), (b3, cy), (None, None)], 1)
        ]
        b1 |= {"related": [film, b2, None], "loans": loans[:2]}
        b2 |= {"related": [], "loans": None}
        b3 |= {"related": [b1], "loans": [loans[2]]}
        film |= {"related": [b3, b1]}
        ada |= {"friends": lambda first: [bo, None, cy][:first], "loans": [loans[1], None]}
        bo |= {"friends": lambda first: [ada][:first], "loans": [loans[0]]}
        cy |= {"friends": failing("No friends"), "loans": [loans[2]]}
        works = {work["id"]: work for work in (b1, b2, b3, film)}
        members = {member["email"]: member for member in (ada, bo, cy)}
        self.entities = [*works.values(), *members.values()]
        self.loans = loans
        self.root = {
            "works": [b1, film, None, b3, b2],
            "work": lambda **where: works.get(where["id"]),
            "book": lambda **where: works.get(where["id"]) if where["id"].startswith("b") else None,
            "shelves": [[b1, b2], [], None, [b3, b1]],
            "search": [film, ada, b2],
            "branch": {"name": "North", "manager": ada},
            "member": lambda email: members.get(email),
            "members": [ada, bo],
            "loans": loans,
            "popular": [b1, film, b3],
            "rename": lambda title, **where: works[where["id"]].update(title=title) or works[where["id"]],
            "withdraw": failing("Still on loan"),
            "lend": lambda **where: {"id": "new", "book": works[where["id"]], "borrower": ada},
        }
        for loan in loans:
            loan["query"] = self.root
