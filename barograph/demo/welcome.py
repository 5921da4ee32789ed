"""What the demo prints as it starts."""

import shlex

from core.settings import Settings
from stores.locations import Location


def welcome(
    url: str, stormy: Location, station_count: int, settings: Settings, read_only_reason: str | None
) -> str:
    """The text that the demo prints when it starts."""
    return f"""
The demo's weather is simulated: {station_count} stations at real places, with a month of history.
A storm reaches {stormy.name} in about 20 seconds. Watch it come in the console:

  {url}/
{_token_instructions(settings, read_only_reason) if read_only_reason else ""}
Or open {url}/graphql and try:

  {{ locations(search: "{stormy.name}", first: 1) {{ name current {{ temperature pressure windGust }} alerts {{ headline }} }} }}

or follow its alerts:

  curl -N {url}/graphql -H 'Accept: text/event-stream' -H 'Content-Type: application/json' \\
    -d '{{"query": "subscription {{ alerts(locationIds: [{stormy.id}]) {{ change alert {{ headline }} }} }}"}}'
"""  # noqa: E501


def _token_instructions(settings: Settings, read_only_reason: str) -> str:
    return f"""
One-click sign-in is off, because {read_only_reason}. Paste a token instead:

  BAROGRAPH_DATA={shlex.quote(str(settings.data))} barograph token --sub NAME --scope admin
"""
