"""The crawler for the Aviation Weather Center's data API.

It fetches recent METAR reports (airport weather observations) for airports, including those near the other
locations.
"""

from collections.abc import Sequence
from math import ceil

from core.clock import HOUR, Millis
from core.connections import Connections
from core.errors import BadInputError
from core.settings.providers import Quota
from ingest.crawlers.provider import Provider, Publisher
from ingest.parsers.forecasts import ParsedResponse
from ingest.parsers.metar import airport_readings, read_metars
from stores.demand import Subject
from stores.locations import Location
from stores.locations.airports import reporting_airports

URL = "https://aviationweather.gov/api/data/metar"
# The API truncates a response after 400 reports. Batches are sized for 6 reports per airport and hour, which
# leaves room for the extra reports of a stormy day.
MAX_RESULTS, REPORTS_PER_HOUR = 400, 6


def provider(connections: Connections) -> Provider:
    settings = connections.settings
    interval = settings.report_interval
    # Each request covers an hour more than the polling interval, so that a short outage leaves no gap.
    hours = ceil(interval / HOUR) + 1

    def request(locations: Sequence[Location]) -> tuple[str, dict[str, str]]:
        query = {"ids": ",".join(location.id for location in locations), "format": "raw", "hours": str(hours)}
        return str(settings.metar_url or URL), query

    return Provider(
        "metar",
        interval,
        (Quota(100, "minute"),),
        request,
        Publisher(connections, _parse_response).handle_response,
        batch_size=MAX_RESULTS // (REPORTS_PER_HOUR * hours),
        subject=Subject.AIRPORT_REPORTS,
        substitutes=reporting_airports,
    )


def _parse_response(body: bytes, locations: Sequence[Location], received_at: Millis) -> ParsedResponse:
    reports = list(read_metars(body.decode(errors="replace").splitlines(keepends=True), received_at))
    # `icao` is the airport's code. If no report has one, the body is not METAR text.
    if reports and not any(report.icao for report in reports):
        raise BadInputError(reports[0].errors[0])
    readings = airport_readings(reports, {location.id for location in locations}, received_at)
    # The API returns the newest reports first, but alerts must be evaluated in time order.
    parsed = ParsedResponse(sorted(readings, key=lambda reading: reading.time))
    # `Publisher` treats a result with errors but no `events` (readings) as a failed request. An airport with
    # no usable report is not a failure of the provider, so the errors are left out in that case.
    if parsed.events:
        parsed.errors = [f"{report.icao}: {error}" for report in reports for error in report.errors]
    return parsed
