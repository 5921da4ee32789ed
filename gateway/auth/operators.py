"""Decides which users of an external OpenID Connect issuer are operators (administrators).

`BAROGRAPH_OIDC_OPERATORS` lists rules of the form `CLAIM=VALUE`. A user who matches any rule is an operator.
"""

import logging
from collections.abc import Mapping, Sequence

from cachetools import TTLCache

from gateway.auth import claims
from gateway.auth.signed_token import Claims

# When a user is not an operator, the reason is logged, but the same user and reason at most this often. An
# app may present a new token every minute, and most users are not meant to be operators.
LOG_INTERVAL_SECONDS = 600

logger = logging.getLogger(__name__)


class OperatorRules:
    def __init__(self, rules: Sequence[str]) -> None:
        self._rules = rules
        self._recently_logged: TTLCache[tuple[str, str], bool] = TTLCache(10_000, LOG_INTERVAL_SECONDS)

    def matching(self, user_id: str, claim_sets: Mapping[str, Claims]) -> tuple[str, ...]:
        """Returns the rules that the user matches. If there are none, it logs why.

        `claim_sets` holds sets of claims by their origin, such as the ID token. The first set that matches
        any rule decides the result. Each set is checked separately, so that `email_verified` in one never
        applies to the email address in another.
        """
        reasons = []
        for origin, token_claims in claim_sets.items():
            mismatches = {rule: _mismatch_reason(token_claims, *rule.split("=", 1)) for rule in self._rules}
            if matched := tuple(rule for rule, reason in mismatches.items() if reason is None):
                return matched
            reasons += [f"{rule}: in the {origin}, {reason}" for rule, reason in mismatches.items()]
        if reasons and (key := (user_id, "; ".join(reasons))) not in self._recently_logged:
            self._recently_logged[key] = True
            logger.info("%s is not an operator (%s)", *key)
        return ()


def _mismatch_reason(token_claims: Claims, path: str, value: str) -> str | None:
    """Returns why the rule does not match, or None. The reason omits claim values, which are personal."""
    if path == "scope":
        return None if value in claims.granted_scopes(token_claims) else "that scope is not granted"
    claim = _claim_at(token_claims, path)
    if claim is None:
        return f"there is no claim {path}"
    if path == "email":
        return _email_mismatch_reason(token_claims, value)
    if not isinstance(claim, str | list):
        return f"{path} is neither a string nor a list"
    return None if value in claims.strings(claim) else f"{path} does not have that value"


def _email_mismatch_reason(token_claims: Claims, address: str) -> str | None:
    # Comparing bytes ignores the case of ASCII letters only.
    if (claims.profile(token_claims).email or "").encode().lower() != address.encode().lower():
        return "the address is another"
    # The address must be verified, because a user can enter any address in their profile. Some issuers send
    # the flag as a string.
    if (verified := token_claims.get("email_verified")) in (True, "true"):
        return None
    return (
        f"the address matches, but email_verified is {'missing' if verified is None else 'false'}, "
        "so have the issuer verify it or use a rule on sub or groups"
    )


def _claim_at(node: object, path: str) -> object:
    """Looks up a dotted path in nested claims.

    A claim's name may itself contain dots, as `https://example.org/roles` does, so the longest name is tried
    first.
    """
    if not isinstance(node, dict):
        return None
    if path in node:
        return node[path]
    name = path
    while name := name.rpartition(".")[0]:
        if (claim := _claim_at(node.get(name), path[len(name) + 1 :])) is not None:
            return claim
    return None
