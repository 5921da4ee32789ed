"""CSV downloads of history: the choice between CSV and JSON, the CSV text, and the file's name."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import Depends, Query, Request, Response

from core.http.graphql import Json
from gateway.transports.negotiation import JSON, media_ranges, preference

CSV = "text/csv"
CSV_RESPONSES: dict[int | str, dict[str, Any]] = {200: {"content": {CSV: {"schema": {"type": "string"}}}}}
MAX_FILE_NAME_LENGTH = 40


async def _wants_csv(
    request: Request,
    output_format: Annotated[
        Literal["json", "csv"] | None, Query(alias="format", description="Overrides the Accept header.")
    ] = None,
) -> bool:
    if output_format:
        return output_format == "csv"
    ranges = media_ranges(request.headers.get("accept", ""))
    # A preference is a sort key whose first item is the quality (`q`). A quality of 0 means "not acceptable".
    return preference(CSV, ranges) > preference(JSON, ranges) and preference(CSV, ranges)[0] > 0


WantsCsv = Annotated[bool, Depends(_wants_csv)]


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """No cell may begin with users' text, which a spreadsheet could run as a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    # Booleans are spelled as in JSON.
    writer.writerows([str(cell).lower() if isinstance(cell, bool) else cell for cell in row] for row in rows)
    return text.getvalue()


def csv_response(text: str, owner: Json, suffix: str) -> Response:
    """Returns a file that is named after `owner`, a location or a station, followed by `suffix`."""
    return Response(
        text, headers={"content-disposition": _content_disposition(owner, suffix)}, media_type=CSV
    )


def _content_disposition(owner: Json, suffix: str) -> str:
    """Builds the Content-Disposition header (RFC 6266).

    The file is named after its owner for clients that support UTF-8, and after its id for the others.
    """
    if owner.get("kind") == "POINT":
        # The rule below would drop the coordinates' minus signs and decimal points.
        stem = re.sub("[:,]", "_", owner["id"])
        return f'attachment; filename="{stem}_{suffix}"'
    ascii_name, unicode_name = (
        "_".join(filter(None, ["-".join(re.findall(r"\w+", text, flags))[:MAX_FILE_NAME_LENGTH], suffix]))
        for text, flags in ((owner["id"], re.ASCII), (owner["name"], re.UNICODE))
    )
    return f"attachment; filename=\"{ascii_name}\"; filename*=UTF-8''{quote(unicode_name)}"
