"""Tests that a new kind of measurement needs only one new entry in `MEASUREMENT_KINDS`."""

import csv
import sys

from tests.support.deployment import Deployment, open_client
from tests.support.fixtures import embedded_only

CLI_WITH_EXTRA_KIND = """
from core.weather.measurements import MEASUREMENT_KINDS, Aggregation, MeasurementKind
from core.weather.units import Quantity
MEASUREMENT_KINDS["evaporation"] = MeasurementKind(
    "evaporation", "Evaporation", "mm", 0, 100, Quantity.LENGTH, Aggregation.SUM
)
from barograph.cli import main
main()
"""
QUERY = """{ station(id: "pan") {
  sensors { name label value unit }
  measurements(names: ["evaporation.2"], from: "2024-06-01T00:00:00Z", to: "2024-07-01T00:00:00Z",
               step: MONTH, units: IMPERIAL) { unit points { value max } }
} }"""


@embedded_only
async def test_a_new_kind_is_checked_imported_summed_up_converted_and_exported(settings, tmp_path):
    def reading_at(hour, value):
        return {"time": f"2024-06-02T{hour}:00:00Z", "sensors": {"evaporation.2": value}}

    archive, exported = tmp_path / "archive.csv", tmp_path / "exported.csv"
    archive.write_text("time,evaporation.2 (in)\n2024-06-01T12:00:00Z,0.5\n")
    with Deployment(settings, tmp_path, [sys.executable, "-c", CLI_WITH_EXTRA_KIND]) as deployment:
        deployment.start()
        key = deployment.add_site("pan", zone="UTC")
        deployment.run("import", archive, "--format", "csv", "--station", "pan")
        async with open_client(deployment.url) as client:
            rejection = await client.report(key, reading_at(14, 101))
            assert (await client.report(key, [reading_at(12, 2.54), reading_at(13, 5.08)])).status == 202
            expected = {
                "sensors": [{"name": "evaporation.2", "label": "Evaporation 2", "value": 5.08, "unit": "mm"}],
                "measurements": [{"unit": "in", "points": [{"value": 0.8, "max": 0.5}]}],
            }
            await client.until(QUERY, lambda data: data["station"] == expected)
        deployment.run("export", exported, "--station", "pan", "--step", "day")

    assert rejection.status == 422
    assert "evaporation.2 101 is outside 0–100 mm" in rejection.json_body["detail"]
    days = csv.DictReader(exported.read_text().splitlines())
    assert [float(day["evaporation.2"]) for day in days] == [12.7, 7.62]
