"""Tests `barograph serve --demo`, which simulates stations and weather."""

import re
from datetime import UTC, datetime, timedelta

from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import seeded_embedded_settings

WEEK = """query ($from: Date!, $to: Date!) {
  location(id: 4164138) { history(from: $from, to: $to) { high } stations { name sensors { name } } }
}"""


async def test_the_demo_has_history_and_a_storm_within_a_minute(tmp_path):
    with Deployment(seeded_embedded_settings(tmp_path), tmp_path) as deployment:
        deployment.start(arguments=["--demo"])
        example_query = next(
            line for line in deployment.processes["gateway"].stdout if re.match(r"\s+\{ ", line)
        )

        async with open_client(deployment.url) as client:
            await client.until(
                example_query, lambda data: len(data["locations"][0]["alerts"]) == 2, seconds=60
            )
            today = datetime.now(UTC).date()
            miami = await client.query(WEEK, **{"from": str(today - timedelta(9)), "to": str(today)})

        assert len(miami["location"]["history"]) >= 7
        [station] = miami["location"]["stations"]
        assert station["name"] == "Simulated station in Miami"
        names = {sensor["name"] for sensor in station["sensors"]}
        assert names >= {"solarRadiation", "soilMoisture.1", "temperature.indoor", "leak.cellar"}
        assert deployment.stop() == [0]
