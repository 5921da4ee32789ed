"""Identities, tokens, secrets, TLS, Web Push encryption and checks on URLs that users supply."""
