"""Time ranges and a helper that the history subgraph's tests share."""

from tests.support.history import at

NOON = at("2024-06-01T12:00Z")
JUNE = 'from: "2024-06-01", to: "2024-06-30"'
AFTERNOON = 'from: "2024-06-01T12:00:00Z", to: "2024-06-01T14:00:00Z"'
EVER = 'from: "0001-01-01T00:00:00+14:00", to: "9999-12-31T23:59:59-12:00"'


def bad_input_message(response):
    """Returns the message of the response's BAD_USER_INPUT error."""
    [(code, message)] = {(error["extensions"]["code"], error["message"]) for error in response["errors"]}
    assert code == "BAD_USER_INPUT"
    return message
