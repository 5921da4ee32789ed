"""`--format open-meteo` and `--format met-norway`: a saved reply, for one location."""

from collections.abc import Callable, Sequence

from core.clock import Millis
from ingest.importing.contents import Contents, Entry, Request
from ingest.importing.writer import Importable
from ingest.readers.replies import MAX_BYTES, Reply
from stores.locations import Location
from stores.registration import known_location


async def read(
    read_reply: Callable[[bytes, Sequence[Location], Millis], Reply], request: Request
) -> Contents:
    file, flags, database, received_at, *_ = request
    assert flags.location is not None
    place = await database.read(known_location, flags.location)
    # One byte more than the reader takes is enough for it to refuse.
    reply = read_reply(file.read(MAX_BYTES + 1), [place], received_at)
    entries = [Entry(place.name, event) for event in reply.events if isinstance(event, Importable)]
    return Contents(reply.description, entries, reply.faults)
