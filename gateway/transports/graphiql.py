"""Serves the GraphiQL page.

The page is the same for every request; its script reads `?query=` in the browser.
"""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from core.http.asgi import Headers, Send, respond

_CDN = "https://cdn.jsdelivr.net/npm"

# Each subresource integrity hash is the output of `openssl dgst -sha384 -binary FILE | base64` for the file
# in its npm package.
_SCRIPTS = {
    f"{_CDN}/react@18.3.1/umd/react.production.min.js": (
        "DGyLxAyjq0f9SPpVevD6IgztCFlnMF6oW/XQGmfe+IsZ8TqEiDrcHkMLKI6fiB/Z"
    ),
    f"{_CDN}/react-dom@18.3.1/umd/react-dom.production.min.js": (
        "gTGxhz21lVGYNMcdJOyq01Edg0jhn/c22nsx0kyqP0TxaV5WVdsSH1fSDUf5YJj1"
    ),
    f"{_CDN}/graphiql@3.9.0/graphiql.min.js": (
        "8NGfVj4CVlqHajlZj+bPJT4thxPMHMJYn7DWK2CvtopLd02E7qsPHazniBYvVjOO"
    ),
    f"{_CDN}/graphql-sse@2.6.1/umd/graphql-sse.min.js": (
        "UsvndtFvDnjGmKs11OV8EvlC6rGNPfLJL0VuJCUUWVglJHD4sFt9jcb48vhqaMtj"
    ),
}
_STYLE = f"{_CDN}/graphiql@3.9.0/graphiql.min.css"
_STYLE_HASH = "QMux00XgRtwRLSYIY3kw2rj1ovk5AuuliAchk+HSQbqdbGFnz9GYuqIlOqxhwCE2"

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Barograph GraphiQL</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="{style}" integrity="sha384-{style_hash}" crossorigin>
</head>
<body style="margin: 0">
<div id="graphiql" style="height: 100dvh">
Loading GraphiQL, which needs JavaScript and cdn.jsdelivr.net. This address also answers GraphQL by POST.
</div>
{libraries}
<script>{script}</script>
</body>
</html>
"""


class GraphiQL:
    def __init__(self) -> None:
        script = Path(__file__).with_name("graphiql.js").read_text(encoding="utf-8")
        libraries = "\n".join(
            f'<script src="{url}" integrity="sha384-{digest}" crossorigin></script>'
            for url, digest in _SCRIPTS.items()
        )
        page = _PAGE.format(style=_STYLE, style_hash=_STYLE_HASH, libraries=libraries, script=script)
        script_hash = b64encode(sha256(script.encode()).digest()).decode()
        policy = (
            f"default-src 'none'; script-src 'sha256-{script_hash}' {' '.join(_SCRIPTS)}; "
            f"style-src 'unsafe-inline' {_STYLE}; font-src data:; img-src data:; connect-src 'self'; "
            "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )
        self._page = page.encode()
        self._headers = (
            (b"content-security-policy", policy.encode()),
            (b"referrer-policy", b"no-referrer"),
            (b"vary", b"accept"),
        )

    async def send_page(self, send: Send, headers: Headers) -> None:
        await respond(send, 200, self._page, b"text/html; charset=utf-8", (*self._headers, *headers))
