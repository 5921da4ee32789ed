"""`--format metar`: each report goes to its airport."""

import re
from collections.abc import Iterator
from functools import partial

from core.errors import BadInputError
from ingest.importing.contents import Contents, Entry, Request
from ingest.importing.files import as_text
from ingest.readers.metar import Month, airport_reading, read_metars
from ingest.readers.metar.framing import MAX_LINE
from stores.locations.airports import airport_codes


async def read(request: Request) -> Contents:
    """Loads `--format metar`. Each report becomes a reading at its airport."""
    file, flags, database, received_at, *_ = request
    month = None if flags.month is None else _parse_month(flags.month)
    airports = await database.read(airport_codes)
    # Transmission errors leave stray bytes. Replacing them loses one field of a report instead of the whole
    # file.
    text = as_text(file, flags.encoding, errors="replace")

    def entries() -> Iterator[Entry]:
        for report in read_metars(iter(partial(text.readline, MAX_LINE + 1), ""), received_at, month):
            position = f"line {report.line}" + (f", {report.icao}" if report.icao else "")
            if report.icao and report.icao not in airports:
                yield Entry(position, None, ["no known airport has this code"])
            else:
                yield Entry(position, airport_reading(report, received_at), report.faults)

    date_note = f"in {flags.month}" if month else "the most recent such day; --month overrides it"
    description = [
        "layout: METAR reports, each in its own units",
        "zone: UTC",
        f"date, where the file gives only the day: {date_note}",
    ]
    return Contents(description, entries())


def _parse_month(text: str) -> Month:
    if match := re.fullmatch(r"([12]\d{3})-(0?[1-9]|1[0-2])", text):
        return Month(int(match[1]), int(match[2]))
    raise BadInputError(f"--month takes a year and a month, such as 2025-01, unlike {text!r:.40}")
