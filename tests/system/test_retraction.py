"""Tests `barograph readings delete` and `barograph rebuild` while a server is running."""

QUERY = """{ location(id: "ledge") {
  current { temperature } history(from: "2024-06-01", to: "2024-06-01") { high }
} }"""


async def test_retracted_readings_stay_out_of_a_rebuild_and_can_be_imported_again(
    deployment, client, tmp_path
):
    async def wait_for_temperature(temperature):
        expected = {"current": {"temperature": temperature}, "history": [{"high": temperature}]}
        await client.until(QUERY, lambda data: data["location"] == expected)

    file = tmp_path / "ledge.csv"
    file.write_text("time,temperature (°C)\n2024-06-01T12:00:00Z,10\n2024-06-01T13:00:00Z,50\n")
    deployment.add_site("ledge", latitude=-40, longitude=-130)
    deployment.run("import", file, "--format", "csv", "--station", "ledge")
    await wait_for_temperature(50)

    output = deployment.run(
        "readings", "delete", "--station", "ledge", "--from", "2024-06-01T08:00", "--to", "2024-06-01"
    )
    assert output == "took back the readings of ledge from 2024-06-01T13:00:00Z up to 2024-06-02T05:00:00Z"
    await wait_for_temperature(10)
    assert deployment.run("rebuild", "current") == "rebuilt current"
    await wait_for_temperature(10)

    deployment.run("import", file, "--format", "csv", "--station", "ledge")
    await wait_for_temperature(50)
