from core.clock import DAY
from core.weather.warnings.zones import NamedZone
from stores.alerts import zone_names
from tests.support.fixtures import embedded_only


async def learn(connections, names_by_code, now=0):
    zones = [NamedZone(code, tuple(names.split("/")), "RMI") for code, names in names_by_code.items()]
    await zone_names.learn_in_batches(connections.database, zones, now)


async def search(connections, text, limit=10):
    return [zone.code for zone in await connections.database.read(zone_names.search, text, limit)]


async def test_a_zone_is_found_by_any_word_in_any_language_whatever_the_case_and_accents(connections):
    await learn(
        connections,
        {"B1": "Haut-Liège", "B2": "Liège-Est", "BE4": "Liège/Luik/Льеж", "PL1": "Łódź", "X": "Ain"},
    )
    assert await search(connections, "LIEGE") == ["BE4", "B2", "B1"]
    assert await search(connections, "liege", 1) == ["BE4"]
    for text, found in {
        "lui": ["BE4"],
        "ЛЬЕЖ": ["BE4"],
        "be4": ["BE4"],
        "lodz": ["PL1"],
        "est lie": ["B2"],
    }.items():
        assert await search(connections, text) == found
    for text in ("", "%", "_in", "iege", "\0", "\ud800"):
        assert await search(connections, text) == []


async def test_a_renamed_zone_shows_its_latest_name_and_is_found_by_both(connections):
    await learn(connections, {"FORECAST:TXZ213": "Harris, TX"})
    await learn(connections, {"FORECAST:TXZ213": "Houston, TX"})
    assert await search(connections, "harris") == ["FORECAST:TXZ213"]
    found = await connections.database.read(zone_names.by_codes, ["TXZ213", "FIRE:TXZ213"])
    assert found == {"TXZ213": ("TXZ213", "Houston, TX", "RMI")}


@embedded_only
async def test_the_zones_and_names_that_were_seen_longest_ago_are_forgotten(connections, monkeypatch):
    monkeypatch.setattr(zone_names, "MAX_ZONES", 2)
    for day, code in enumerate("ABAC"):
        await learn(connections, {code: "Coast"}, day * DAY)
    assert await search(connections, "coast") == ["A", "C"]
    for number in range(zone_names.MAX_NAMES_PER_ZONE):
        await learn(connections, {"A": f"Name {number}"}, 4 * DAY)
    assert await search(connections, "coast") == ["C"]
