"""Parses a channel's URL: a subset of Apprise's URL syntax, or `mailto:ADDRESS`.

Apprise never sees the URL, because its own parser accepts parameters that read files, add targets or turn off
TLS checks. It gets only the options that are parsed here. A URL contains secrets, so no error quotes any part
of one.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from core.errors import BadInputError
from core.security.destinations import MAX_URL_LENGTH

NTFY, TELEGRAM, SLACK, DISCORD, PUSHOVER, MATRIX, EMAIL = (
    "ntfy",
    "Telegram",
    "Slack",
    "Discord",
    "Pushover",
    "Matrix",
    "E-mail",
)
"""The services' names. They are stored, so they can never change."""

MAX_ADDRESS_LENGTH = 254

_NTFY_HOST = "ntfy.sh"
_HOST_AND_PORT = re.compile(r"(\[[0-9a-fA-F:.]+\]|[A-Za-z0-9_.-]+)(?::([0-9]{1,5}))?")
_LOCAL_PART = re.compile(r"[A-Za-z0-9#$&'*+/=^_`{}~-]+(\.[A-Za-z0-9#$&'*+/=^_`{}~-]+)*")
_DOMAIN = re.compile(r"([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]{0,61}[a-z0-9]")
# The URLs that these services show to their users, and the start of the equivalent Apprise URL.
_NATIVE_URLS = {
    r"(https?://)?ntfy\.sh/": f"ntfys://{_NTFY_HOST}/",
    r"https://hooks\.slack\.com/services/": "slack://",
    r"https://(ptb\.|canary\.)?discord(app)?\.com/api(/v[0-9]+)?/webhooks/": "discord://",
}
# Other spellings of parameters, from Apprise and from Discord's own URLs.
_ALIASES = {(NTFY, "xtags"): "tags", (TELEGRAM, "thread"): "topic", (DISCORD, "thread_id"): "thread"}
_BOOLEANS = {"yes": True, "no": False, "true": True, "false": False}


class Channel(NamedTuple):
    service: str
    label: str
    """Describes the channel without any of its secrets."""
    options: dict[str, object]
    """The arguments for the service's Apprise plugin, or `address` for e-mail."""
    server: str | None = None
    """The server's base URL, if the user chose it."""


class _Url(NamedTuple):
    """A URL's decoded parts. `parts` has the host, the segments of the path, and the `to` parameter."""

    is_secure: bool
    user: str | None
    password: str | None
    parts: list[str]
    parameters: dict[str, str]


class Service(NamedTuple):
    name: str
    example: str
    schemes: tuple[str, ...]
    parameters: tuple[str, ...]
    parse: Callable[[_Url], Channel]


def parse_channel(raw_url: str) -> Channel:
    text = raw_url.strip()
    if len(text) > MAX_URL_LENGTH or not text.isprintable() or " " in text:
        raise BadInputError(f"`url` must have at most {MAX_URL_LENGTH:,} characters, and no spaces")
    if text[:7].lower() == "mailto:":
        return _email(text[7:])
    for native, equivalent in _NATIVE_URLS.items():
        text = re.sub(f"^{native}", equivalent, text, flags=re.IGNORECASE)
    scheme, separator, rest = text.partition("://")
    service = next((service for service in SERVICES if scheme.lower() in service.schemes), None)
    if not (service and separator):
        starts = ", ".join(f"{scheme}://" for service in SERVICES for scheme in service.schemes)
        raise BadInputError(f"`url` must start with {starts} or mailto:{_advice(text)}")
    try:
        return service.parse(_split(service, scheme.lower(), rest))
    except BadInputError as error:
        raise BadInputError(
            f"`url` is not a valid {service.name} URL: {error}. Write it like {service.example}"
        ) from None


def checked_address(text: str) -> str | None:
    """Returns the e-mail address with its domain in lower-case ASCII, or None if it is not a plain address.

    `%` and `!` are refused because some mail servers read them as a route to another address, and `?` because
    it is part of MIME's encoded words.
    """
    local_part, _, domain = text.rpartition("@")
    try:
        domain = domain.encode("idna").decode().lower()
    except UnicodeError:
        return None
    address = f"{local_part}@{domain}"
    is_valid = len(address) <= MAX_ADDRESS_LENGTH and _LOCAL_PART.fullmatch(local_part)
    return address if is_valid and _DOMAIN.fullmatch(domain) else None


def _advice(text: str) -> str:
    """Says what to write in place of an unsupported URL, if its purpose can be guessed."""
    if text.lower().startswith(("http://", "https://")):
        return (
            ". For your own ntfy server, replace https:// with ntfys://. "
            "For a program that takes JSON, add a webhook instead"
        )
    return ". For e-mail, write mailto:ADDRESS" if "@" in text and "://" not in text else ""


def _email(text: str) -> Channel:
    if not (address := None if text.startswith("//") else checked_address(unquote(text))):
        raise BadInputError(
            "`url` must have one e-mail address after mailto: and nothing else, as in "
            f"mailto:ann@example.org. The address has at most {MAX_ADDRESS_LENGTH} characters, "
            "and only ASCII before the @"
        )
    return Channel(EMAIL, address, {"address": address})


def _split(service: Service, scheme: str, rest: str) -> _Url:
    # `urlsplit` cannot be used: in these URLs `#` starts a room's name, and a "host" may be any token.
    location, _, query = rest.partition("?")
    authority, _, path = location.partition("/")
    credentials, _, host = authority.rpartition("@")
    user, _, password = credentials.partition(":")
    pairs = parse_qsl(query.replace("+", "%2B"), keep_blank_values=True)
    parameters = {_ALIASES.get((service.name, name), name): value for name, value in pairs}
    if len(parameters) < len(pairs) or not parameters.keys() <= set(service.parameters):
        allowed = ", ".join(f"`{name}`" for name in service.parameters)
        raise BadInputError(
            f"it has an unknown or repeated parameter (allowed: {allowed}); remove the others"
        )
    parts = [unquote(part) for part in (host, *filter(None, path.split("/")))]
    parts += filter(None, parameters.get("to", "").split(","))
    return _Url(scheme.endswith("s"), unquote(user) or None, unquote(password) or None, parts, parameters)


def _checked(subject: str, text: str | None, pattern: str) -> str:
    if not text:
        raise BadInputError(f"the {subject} is missing")
    if not re.fullmatch(pattern, text, re.ASCII):
        raise BadInputError(f"the {subject} is malformed")
    return text


def _optional(url: _Url, name: str, pattern: str) -> str | None:
    return _checked(f"`{name}` parameter", url.parameters[name], pattern) if name in url.parameters else None


def _choice(url: _Url, name: str, choices: Mapping[str, object]) -> object:
    if name not in url.parameters:
        return None
    if (choice := url.parameters[name].lower()) not in choices:
        raise BadInputError(f"`{name}` must be one of {', '.join(choices)}")
    return choices[choice]


def _priority(url: _Url, names: tuple[str, ...], lowest: int) -> dict[str, object]:
    """Returns the option for a priority that is given by its name, or by its number from `lowest`."""
    choices = {name: name for name in names} | {
        str(number): name for number, name in enumerate(names, lowest)
    }
    return {"priority": priority} if (priority := _choice(url, "priority", choices)) else {}


def _single(subject: str, targets: list[str], pattern: str) -> str:
    if len(targets) > 1 or "," in "".join(targets):
        raise BadInputError(f"a channel has one {subject}; add a channel for each")
    return _checked(subject, "".join(targets), pattern)


def _sender_name(url: _Url) -> str | None:
    if url.password:
        raise BadInputError("it takes no password before an `@`, only the sender's name")
    return url.user and _checked("sender's name", url.user, r"[^\x00-\x1f]{1,80}")


def _server(url: _Url) -> tuple[dict[str, object], str]:
    """Returns Apprise's options for the server that the URL names, and its base URL."""
    match = _HOST_AND_PORT.fullmatch(url.parts[0])
    if not match or not 0 < int(match[2] or 1) < 2**16:
        raise BadInputError("the host or port is malformed")
    host = match[1].lower()
    is_secure = url.is_secure or host == _NTFY_HOST
    options: dict[str, object] = {"host": host, "port": match[2] and int(match[2]), "secure": is_secure}
    return options, f"{'https' if is_secure else 'http'}://{match[0].lower()}"


def _ntfy(url: _Url) -> Channel:
    mode = _choice(url, "mode", {"cloud": "cloud", "private": "private"})
    # A login counts as a sign of the user's own server, so that a missing topic never sends it to ntfy.sh.
    suggests_host = len(url.parts) > 1 or url.user or url.password or re.search("[.:]", url.parts[0])
    if not (mode == "private" or url.parts[0] == _NTFY_HOST or (mode is None and suggests_host)):
        url = url._replace(parts=[_NTFY_HOST, *url.parts])
    options, server = _server(url)
    topic = _single("topic", url.parts[1:], r"[\w-]{1,64}")
    token = _optional(url, "token", r"[\w.-]+")
    is_token = _choice(url, "auth", {"basic": False, "token": True})
    if token or is_token or (url.user and not url.password):
        token = _checked("access token", token or url.password or url.user, r"[\w.-]+")
        options |= {"auth": "token", "token": token}
    else:
        options |= {"user": url.user, "password": url.password}
    options |= _priority(url, ("min", "low", "default", "high", "max"), lowest=1)
    options |= {"mode": "private", "targets": [topic], "xtags": _optional(url, "tags", r"[\w,+-]{1,200}")}
    return Channel(NTFY, f"ntfy at {options['host']}", options, server)


def _telegram(url: _Url) -> Channel:
    if url.user or url.password:
        raise BadInputError("it takes no name or password before an `@`")
    token = _checked("bot token", url.parts[0].removeprefix("bot"), r"[0-9]{1,20}:[\w-]+")
    chat = _single("chat id", url.parts[1:], r"(-?[0-9]{1,20}|@?[A-Za-z]\w{1,63})(:[0-9]{1,10})?")
    options: dict[str, object] = {
        "bot_token": token,
        "targets": [chat],
        "topic": _optional(url, "topic", r"[0-9]{1,10}"),
    }
    if _choice(url, "silent", _BOOLEANS):
        options["silent"] = True
    return Channel(TELEGRAM, f"Telegram chat {chat}", options)


def _slack(url: _Url) -> Channel:
    options: dict[str, object] = {"user": _sender_name(url)}
    if is_bot := url.parts[0].startswith("xox"):
        options["access_token"] = _checked("bot token", url.parts[0], r"xox[bp]-[A-Za-z0-9-]+")
    else:
        tokens = zip(("token_a", "token_b", "token_c"), [*url.parts, "", ""], strict=False)
        options |= {name: _checked("webhook's token", token, r"[A-Za-z0-9]+") for name, token in tokens}
    targets = url.parts[1 if is_bot else 3 :]
    if not (is_bot or targets):
        return Channel(SLACK, "Slack webhook", options)
    channel = _single("Slack channel", targets, r"[#@+]?[\w-]{1,80}")
    return Channel(SLACK, f"Slack {channel}", options | {"targets": [channel]})


def _discord(url: _Url) -> Channel:
    webhook = _checked("webhook's id", url.parts[0], r"\w+")
    options: dict[str, object] = {
        "user": _sender_name(url),
        "webhook_id": webhook,
        "webhook_token": _checked("webhook's token", "/".join(url.parts[1:]), r"[\w-]+"),
        "thread": _optional(url, "thread", r"[0-9]{1,20}"),
    }
    return Channel(DISCORD, f"Discord webhook …{webhook[-4:]}", options)


def _pushover(url: _Url) -> Channel:
    devices = [_checked("device's name", device, r"[\w-]{1,25}") for device in url.parts[1:]]
    options: dict[str, object] = {
        "user_key": _checked("user key", None if url.password else url.user, r"[A-Za-z0-9]+"),
        "token": _checked("application token", url.parts[0], r"[A-Za-z0-9]+"),
        "targets": devices,
        "sound": _optional(url, "sound", r"[\w-]{1,32}"),
    }
    options |= _priority(url, ("low", "moderate", "normal", "high"), lowest=-2)
    return Channel(PUSHOVER, f"Pushover on {', '.join(devices) or 'all devices'}", options)


def _matrix(url: _Url) -> Channel:
    options, server = _server(url)
    room = _single("room", url.parts[1:], r"[#!]?[\w.=+-]{1,200}(:[A-Za-z0-9.-]{1,200}(:[0-9]{1,5})?)?")
    if url.user and url.password:
        options |= {"user": url.user, "password": url.password}
    else:
        # Apprise takes a password without a user as an access token.
        token = url.parameters.get("token") or url.password or url.user
        options["password"] = _checked("access token", token, r"[\w.~+/=-]+")
    return Channel(MATRIX, f"Matrix room {room}", options | {"targets": [room]}, server)


SERVICES = (
    Service(
        NTFY,
        "ntfys://ntfy.sh/TOPIC",
        ("ntfy", "ntfys"),
        ("token", "auth", "mode", "priority", "tags", "to"),
        _ntfy,
    ),
    Service(TELEGRAM, "tgram://BOT_TOKEN/CHAT_ID", ("tgram",), ("topic", "silent", "to"), _telegram),
    Service(SLACK, "slack://TOKEN_A/TOKEN_B/TOKEN_C", ("slack",), ("to",), _slack),
    Service(DISCORD, "discord://WEBHOOK_ID/WEBHOOK_TOKEN", ("discord",), ("thread",), _discord),
    Service(PUSHOVER, "pover://USER_KEY@APP_TOKEN", ("pover",), ("sound", "priority", "to"), _pushover),
    Service(MATRIX, "matrixs://ACCESS_TOKEN@HOST/#ROOM", ("matrix", "matrixs"), ("token", "to"), _matrix),
)
"""The allow-list of Apprise's services."""
