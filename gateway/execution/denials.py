"""What a caller is told of a field that they may not have."""

from gateway.errors import Code
from gateway.supergraph.access import Requirement, Requirements


def denial(field: str, unmet: Requirements, signed_in: bool) -> tuple[Code, str]:
    """Returns the error code and message for a field that the caller is not authorized to read."""
    if not signed_in:
        return Code.UNAUTHENTICATED, f"`{field}` needs an access token. Sign in, or send one."
    return (
        Code.FORBIDDEN,
        f"`{field}` needs a token with scope {', and '.join(sorted(map(_format_scopes, unmet)))}.",
    )


def _format_scopes(requirement: Requirement) -> str:
    return " or ".join(sorted(f"`{' '.join(sorted(scopes))}`" for scopes in requirement))
