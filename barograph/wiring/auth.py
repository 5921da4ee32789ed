"""Adds tokens and sign-in to a gateway's process."""

from functools import partial
from typing import TYPE_CHECKING

from barograph.serving.process import Process
from core.settings import Settings
from gateway.auth import Authenticator, browser
from gateway.auth.issuer import Issuer
from gateway.auth.own_tokens import OwnTokens
from gateway.auth.token_route import TokenRoute

if TYPE_CHECKING:
    from core.connections import Connections
    from gateway.service import Service


def authenticator(process: Process, settings: Settings, connections: "Connections | None") -> Authenticator:
    """Builds the token verifier. Without a database, it accepts only tokens from the external OIDC issuer."""
    own_tokens = issuer = None
    if connections:
        from barograph.tokens import keyring

        own_tokens = OwnTokens(partial(keyring, connections), settings.oidc_operators)
        process.start(own_tokens.follow())
    if settings.oidc_issuer:
        issuer = Issuer(settings.oidc_issuer, settings)
        process.start(issuer.follow())
    return Authenticator(own_tokens, issuer)


def add_auth_routes(process: Process, connections: "Connections", service: "Service") -> None:
    """Adds the OAuth token route for partners, and the browser's sign-in and sign-out routes."""
    from barograph.tokens import keyring

    settings = connections.settings
    own_tokens = OwnTokens(partial(keyring, connections))
    process.routes["/oauth/token"] = TokenRoute(own_tokens, service, settings.partner_token_seconds)
    process.routes["/auth/logout"] = browser.route("POST", partial(browser.logout, settings))
    login = callback = browser.route("GET", browser.not_set_up)
    if settings.oidc_issuer and settings.oidc_client_id:
        from gateway.auth.code_flow import CodeFlow
        from gateway.auth.sign_in import SignIn

        issuer, redirect_uri = Issuer(settings.oidc_issuer, settings), f"{settings.public_url}/auth/callback"
        flow = CodeFlow(issuer, settings.oidc_client_id, redirect_uri, settings)
        process.start(flow.follow())
        sign_in = SignIn(flow, own_tokens, service, settings)
        login, callback = browser.route("GET", sign_in.login), browser.route("GET", sign_in.callback)
    process.routes["/auth/login"] = login
    process.routes["/auth/callback"] = callback
