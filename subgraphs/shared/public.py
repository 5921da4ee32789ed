"""The fields that are the same for every caller. An answer with any other field is never cached."""

# These fields have the same value for every caller. A response with any other field is never cached.
_PUBLIC_FIELDS_BY_TYPE = {
    "Query": "_entities node location locations alert station trendingLocations trendingTags",
    "Node": "id",
    "Location": "id name kind country region coordinates timeZone current today forecast hourly attributions "
    "history series alerts stations",
    "Coordinates": "latitude longitude",
    "DataPoint": "time temperature humidity pressure windSpeed windGust windDirection precipitation "
    "precipitationProbability periodStart periodEnd uvIndex condition batteryVoltage units source "
    "dewPoint feelsLike solarRadiation rainRate",
    "SensorValue": "name label value unit time",
    "Series": "name unit points",
    "SeriesPoint": "time value min max",
    "Weather": "date high low precipitation precipitationProbability condition units dataPoints",
    "Alert": "id episodeId location kind severity headline description event instruction areaDescription "
    "source startsAt updatedAt endsAt endReason",
    "Station": "id code name location reportEvery lastSeenAt batteryVoltage revoked current history series "
    "sensors measurements",
    "Trend": "name count",
    "TrendingLocation": "location count",
}

PUBLIC_FIELDS = frozenset(
    f"{type_name}.{field}" for type_name, fields in _PUBLIC_FIELDS_BY_TYPE.items() for field in fields.split()
)
