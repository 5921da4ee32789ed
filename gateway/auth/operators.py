"""The rules of `OIDC_OPERATORS`, which say who among an outside issuer's users is an operator."""

import logging
from collections.abc import Mapping, Sequence

from cachetools import TTLCache

from gateway.auth import claims
from gateway.auth.signed import Claims

# An app may bring a new token every minute, and most users are rightly no operators.
EXPLAIN_AGAIN_SECONDS = 600

logger = logging.getLogger(__name__)


class OperatorRules:
    def __init__(self, rules: Sequence[str]) -> None:
        self._rules = rules
        self._explained: TTLCache[tuple[str, str], bool] = TTLCache(10_000, EXPLAIN_AGAIN_SECONDS)

    def matching(self, user_id: str, sources: Mapping[str, Claims]) -> tuple[str, ...]:
        """The rules that the first matching source meets. If there are none, the log says why.

        Each source is checked alone, so that one's `email_verified` never counts for another's address.
        """
        reasons = []
        for source, given in sources.items():
            mismatches = {rule: _mismatch(given, *rule.split("=", 1)) for rule in self._rules}
            if met := tuple(rule for rule, reason in mismatches.items() if reason is None):
                return met
            reasons += [f"{rule}: in the {source}, {reason}" for rule, reason in mismatches.items()]
        if reasons and (key := (user_id, "; ".join(reasons))) not in self._explained:
            self._explained[key] = True
            logger.info("%s is not an operator (%s)", *key)
        return ()


def _mismatch(given: Claims, path: str, value: str) -> str | None:
    """Why the rule is not met. It quotes no claim's value, since those are personal data."""
    if path == "scope":
        return None if value in claims.granted_scopes(given) else "that scope is not granted"
    found = _claim_at(given, path)
    if found is None:
        return f"there is no claim {path}"
    if path == "email":
        return _email_mismatch(given, value)
    if not isinstance(found, str | list):
        return f"{path} is neither a string nor a list"
    return None if value in claims.strings(found) else f"{path} does not have that value"


def _email_mismatch(given: Claims, address: str) -> str | None:
    if (claims.profile(given).email or "").encode().lower() != address.encode().lower():
        return "the address is another"
    # Anyone can type any address into a profile. Some issuers write the flag as a string.
    if (verified := given.get("email_verified")) in (True, "true"):
        return None
    return (
        f"the address matches, but email_verified is {'missing' if verified is None else 'false'}, "
        "so have the issuer verify it or use a rule on sub or groups"
    )


def _claim_at(node: object, path: str) -> object:
    """A name may have dots of its own, as `https://example.org/roles` has, so the longest is tried first."""
    if not isinstance(node, dict):
        return None
    if path in node:
        return node[path]
    name = path
    while name := name.rpartition(".")[0]:
        if (found := _claim_at(node.get(name), path[len(name) + 1 :])) is not None:
            return found
    return None
