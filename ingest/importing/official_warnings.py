"""`--format nws` and `--format cap`: saved official warnings."""

from ingest.importing.contents import Contents, Entry, Request
from ingest.readers.bulletins import MAX_BYTES, Found
from ingest.readers.cap import read_cap
from ingest.readers.nws import read_nws


async def nws(request: Request) -> Contents:
    """Loads `--format nws`: saved warnings of the US National Weather Service."""
    return _warning_contents(read_nws(request.file.read(MAX_BYTES + 1)), request)


async def cap(request: Request) -> Contents:
    """Loads `--format cap`: saved warnings in the Common Alerting Protocol."""
    return _warning_contents(read_cap(request.file.read(MAX_BYTES + 1), request.languages), request)


def _warning_contents(warnings: list[Found], request: Request) -> Contents:
    """Builds the entries, and a summary that counts the warnings that will raise no alert."""
    bulletins = [warning.bulletin for warning in warnings if warning.bulletin]
    counts = {
        "Already past, and so raising no alert": sum(
            warning.is_past(request.received_at) for warning in bulletins
        ),
        "Cancellations": sum(warning.ending is not None for warning in bulletins),
        "Ignored as drills, tests or not public": sum(warning.ignored for warning in warnings),
    }
    return Contents(
        ["layout: official warnings", "zone: as each time states"],
        [Entry(warning.place, warning.bulletin, warning.faults) for warning in warnings],
        summary=[f"{label}: {count}." for label, count in counts.items() if count],
        rightly_empty=all(warning.ignored for warning in warnings),
    )
