from core.connections import Connections
from gateway.cache.following import follow_changes
from gateway.cache.store import Store


async def follow(store: Store, connections: Connections) -> None:
    await follow_changes(store, connections.log)
