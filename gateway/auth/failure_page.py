"""The page that a browser shows when a sign-in fails. It says why, and leads back."""

from html import escape
from urllib.parse import urlencode

from core.http.asgi import Headers, Send, respond

_HEADERS = (
    (b"content-security-policy", b"default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"),
    # The page's own address may hold the provider's authorization code.
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
)
_STYLE = """
body { max-width: 32rem; margin: 15vh auto; padding: 0 20px; font: 1rem/1.5 system-ui, sans-serif;
  background: light-dark(#f4f2ed, #0b111c); color: light-dark(#172236, #e9eef7); overflow-wrap: anywhere }
h1 { line-height: 1.2 }
a { display: inline-block; margin: 0 8px 8px 0; padding: 8px 14px; border: 1px solid; border-radius: 10px;
  color: light-dark(#1d55b8, #8fbaff); font-weight: 600; text-decoration: none }
"""


async def send_failure_page(
    send: Send, status: int, reason: str, return_to: str | None, headers: Headers
) -> None:
    """`return_to` is the validated address at which the sign-in began, if it is known."""
    # The links are relative to /auth/, so that they also work behind a proxy that adds a prefix.
    retry_url = f"login?{urlencode({'return_to': return_to})}" if return_to else "login"
    retry_link = "" if status == 404 else f'<a href="{escape(retry_url)}">Sign in again</a>'
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Sign-in did not finish</title>
<style>{_STYLE}</style>
<main>
<h1>Sign-in did not finish</h1>
<p>{escape(reason)}</p>
<p><a href="{escape(return_to or "../")}">Go back</a> {retry_link}</p>
</main>
</html>
"""
    await respond(send, status, page.encode(), b"text/html; charset=utf-8", [*_HEADERS, *headers])
