"""Registers, lists and revokes partners' persisted operations, for the `persisted` and `schema` commands.

A partner is an API client that may run only the GraphQL operations registered for it. A manifest is a JSON
file that maps ids to those operations.
"""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection, inspect

from barograph.admin.installation import open_without_setup
from barograph.wiring.graph import SUPERGRAPH_FILE
from core.clock import now
from core.connections import DATABASE_FILE, Connections
from core.errors import BadInputError
from core.settings import Settings
from gateway.engine import Engine
from gateway.files import read_text
from gateway.limits import Limits
from gateway.persisted.documents import bare_id
from gateway.persisted.manifests import validate_manifest
from gateway.supergraph import Supergraph
from stores.access import partners, persisted
from stores.access.persisted import PersistedOperation


async def register(connections: Connections, partner: str, manifest: Path) -> tuple[int, int]:
    """Validates a manifest and stores its operations. Returns the number of new ones and the total."""
    settings, database = connections.settings, connections.database
    if (await database.read(_require_partner, partner)).revoked:
        raise BadInputError(f"the partner {partner} is revoked; see `barograph client list`")
    supergraph = Supergraph.parse(read_text(settings.supergraph or SUPERGRAPH_FILE))
    validated = validate_manifest(
        manifest, Engine(supergraph, {}, Limits.from_settings(settings)), persisted.MAX_OPERATIONS
    )
    added_at = now()
    operations = [
        PersistedOperation(partner, id, name, text, added_at) for id, (name, text) in validated.items()
    ]
    return await database.write(persisted.add, partner, operations), len(operations)


def list_registered(connection: Connection, partner: str | None) -> list[PersistedOperation]:
    if partner is not None:
        _require_partner(connection, partner)
    return persisted.list_operations(connection, partner)


def revoke(connection: Connection, partner: str, ids: Sequence[str] | None) -> int:
    """Revokes the given operations, or all of the partner's if `ids` is None. Returns their number.

    An id may have the prefix `sha256:`, which `bare_id` removes.
    """
    _require_partner(connection, partner)
    return persisted.revoke(connection, partner, None if ids is None else [bare_id(id) for id in ids])


async def registered_operations(settings: Settings) -> dict[str, dict[str, str]]:
    """Returns each active partner's operation texts, by id.

    It never creates a database, because the schema is also checked in fresh clones of the repository.
    """
    if not settings.database_url and not (settings.data / DATABASE_FILE).exists():
        return {}
    async with open_without_setup(settings) as connections:
        return await connections.database.read(_operations_by_active_partner)


def _operations_by_active_partner(connection: Connection) -> dict[str, dict[str, str]]:
    if not inspect(connection).has_table(persisted.operations.name):
        return {}
    # The keys of `revisions` are the names of the partners that have registered a manifest.
    partners_by_name = partners.by_names(connection, list(persisted.revisions(connection)))
    return {
        name: persisted.texts_of(connection, name)
        for name in sorted(partners_by_name)
        if not partners_by_name[name].revoked
    }


def _require_partner(connection: Connection, name: str) -> partners.Partner:
    partner = partners.by_names(connection, [name]).get(name)
    if partner is None:
        raise BadInputError(f"there is no partner {name!r}; add it with `barograph client add`")
    return partner
