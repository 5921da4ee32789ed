"""`--format open-meteo` and `--format met-norway`: a saved reply, for one location."""

from collections.abc import Callable, Sequence

from core.clock import Millis
from ingest.importing.contents import Contents, Entry, Request
from ingest.importing.writer import Importable
from ingest.readers.replies import MAX_BYTES, Reply
from stores.locations import Location
from stores.registration import known_location


async def read(parse: Callable[[bytes, Sequence[Location], Millis], Reply], request: Request) -> Contents:
    """Loads `--format open-meteo` or `--format met-norway`: a saved API response for one location."""
    file, flags, database, received_at, *_ = request
    assert flags.location is not None
    location = await database.read(known_location, flags.location)
    # Reading one byte more than the parser's limit is enough for it to reject an oversized file.
    parsed = parse(file.read(MAX_BYTES + 1), [location], received_at)
    entries = [Entry(location.name, event) for event in parsed.events if isinstance(event, Importable)]
    return Contents(parsed.description, entries, parsed.faults)
