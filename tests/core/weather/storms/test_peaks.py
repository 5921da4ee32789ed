import random

import msgspec

from core.weather.alerts import AlertKind
from tests.core.weather.storms.fake_source import Source


def headline(source):
    [storm] = source.detector.storms
    return storm.alert.headline


def test_a_wind_headline_follows_the_peak_without_a_change_and_ends_with_it():
    source = Source()
    changes = [
        source.send(minute, wind_speed=20, wind_gust=gust) for minute, gust in enumerate([30.8, 45, 38])
    ]
    assert (changes, headline(source)) == ([["RAISED SEVERE"], [], []], "Gusts reached 45.0 m/s (162 km/h).")
    source.send(3, wind_speed=5, wind_gust=5)
    assert source.send(33, wind_speed=5, wind_gust=5) == ["ENDED CLEARED"]
    assert {system: wording.headline for system, wording in source.alerts[-1].wordings.items()} == {
        "IMPERIAL": "Gusts reached 100.7 mph.",
        "UK": "Gusts reached 100.7 mph.",
        "METRIC_KMH": "Gusts reached 162 km/h.",
        "NAUTICAL": "Gusts reached 87.5 kt.",
    }


def test_a_pressure_headline_follows_the_deepest_drop_and_its_corrections():
    source = Source()
    assert source.pressures(1013, 1010, 1009, 1008, 1008.5) == {1: "RAISED MODERATE"}
    assert headline(source) == "Pressure fell 5.0 hPa within 3 hours, to 1008.0 hPa."
    [storm] = source.detector.storms
    assert list(storm.alert.wordings) == ["IMPERIAL"]
    assert (
        storm.alert.in_units("IMPERIAL").headline == "Pressure fell 0.15 inHg within 3 hours, to 29.77 inHg."
    )
    assert source.send(3, received=5, pressure=1008.8) == []
    assert headline(source) == "Pressure fell 4.5 hPa within 3 hours, to 1008.5 hPa."
    assert source.send(4, received=6, pressure=900) == []
    assert headline(source) == "Pressure fell 4.2 hPa within 3 hours, to 1008.8 hPa."


def test_the_headline_has_the_highest_gust_after_late_corrected_and_repeated_readings():
    rng = random.Random(1)
    for _ in range(20):
        source, gusts, sent = Source(), {0: 31}, []
        source.send(0, wind_gust=31)
        for now in range(1, 25):
            minute = rng.randint(max(1, now - 4), now)
            gusts[minute] = rng.randint(26, 60)
            sent.append(source.reading(minute, received=now, wind_gust=gusts[minute]))
            assert source.deliver(sent[-1]) + source.deliver(rng.choice(sent)) == []
            assert headline(source).startswith(f"Gusts reached {max(gusts.values())}.0 m/s")


def test_a_stored_storm_without_peaks_keeps_its_headline_through_calmer_readings():
    source = Source()
    source.send(0, wind_gust=40)
    stored = msgspec.msgpack.decode(msgspec.msgpack.encode(source.detector))
    del stored["episodes"][AlertKind.HIGH_WIND]["peaks"]
    source.detector = msgspec.convert(stored, type(source.detector))
    source.send(2, wind_gust=26)
    source.send(1, received=3, wind_gust=27)
    assert headline(source).startswith("Gusts reached 40.0")
