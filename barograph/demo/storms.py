"""When each place's latest storm begins. That is kept in files, which copies of the process share."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path

from barograph.demo.weather import STORM_LASTS
from core import clock
from core.clock import SECOND, Millis

FIRST_STORM_DELAY = 10 * SECOND
# An alert stays active for 30 minutes after its storm. With this pause between storms, each of the eight
# locations gets a storm every 40 minutes.
PAUSE_BETWEEN_STORMS = 90 * SECOND


@dataclass(frozen=True)
class Storms:
    """The storm schedule. Each location's latest start time is in a file that all processes share."""

    folder: Path
    places: tuple[str, ...]

    def start_at(self, location_id: str) -> Millis:
        """When the location's latest storm starts or started, or 0 if it has had none."""
        try:
            return int((self.folder / location_id).read_text())
        except (FileNotFoundError, ValueError):
            return 0

    def begin(self, location_id: str, time: Millis) -> None:
        """Schedules a storm at `time`, unless the location's previous storm is still going on then."""
        if 0 <= time - self.start_at(location_id) < STORM_LASTS:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"draft-{os.getpid()}"
        draft.write_text(str(time))
        draft.replace(self.folder / location_id)

    def begin_first(self, now: Millis) -> str:
        """Schedules the first storm after start-up, and returns the id of its location."""
        location_id = self._longest_calm_location()
        self.begin(location_id, now + FIRST_STORM_DELAY)
        return location_id

    async def keep_coming(self) -> None:
        """Whenever the last storm has ended, schedules the next at the location that has been calm the
        longest.
        """
        while True:
            now = clock.now()
            if now >= max(map(self.start_at, self.places)) + STORM_LASTS:
                self.begin(self._longest_calm_location(), now + PAUSE_BETWEEN_STORMS)
            await asyncio.sleep(1)

    def _longest_calm_location(self) -> str:
        return min(self.places, key=self.start_at)
