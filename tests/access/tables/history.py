"""Expected access to the fields and routes of the history subgraph. `../table.py` explains the columns."""

PARENT_FIELDS = {
    "Weather": "Location.history",
    "Series": "Station.measurements",
    "TimeRange": "Location.historyExtent",
    "SeriesPoint": "Series.points",
}

FIELDS = """
Location.history                  anyone  from: "2024-03-01", to: "2024-03-02"
Location.series                   anyone  from: "2024-03-01T00:00:00Z", to: "2024-03-02T00:00:00Z"
Station.history                   anyone  from: "2024-03-01", to: "2024-03-02"
Station.series                    anyone  from: "2024-03-01T00:00:00Z", to: "2024-03-02T00:00:00Z"
Station.measurements  anyone  names: "temperature", from: "2024-03-01T00:00:00Z", to: "2024-03-02T00:00:00Z"
Location.measurements  anyone  names: "temperature", from: "2024-03-01T00:00:00Z", to: "2024-03-02T00:00:00Z"
Location.historyExtent            anyone
Station.historyExtent             anyone
TimeRange.from                    anyone
TimeRange.to                      anyone
Series.aggregation                anyone
Series.label                      anyone
Series.name                       anyone
Series.unit                       anyone
Series.points                     anyone
SeriesPoint.time                  anyone
SeriesPoint.value                 anyone
SeriesPoint.min                   anyone
SeriesPoint.max                   anyone
SeriesPoint.modelled              anyone
Weather.date                      anyone
Weather.high                      anyone
Weather.low                       anyone
Weather.precipitation             anyone
Weather.precipitationProbability  anyone
Weather.condition                 anyone
Weather.sunrise                   anyone
Weather.sunset                    anyone
Weather.windSpeed                 anyone
Weather.windGust                  anyone
Weather.uvIndex                   anyone
Weather.snowfall                  anyone
Weather.modelled                  anyone
Weather.units                     anyone
Weather.dataPoints                anyone
"""

ROUTES = """
GET  /v1/locations/$place/historical?from=2024-03-01&to=2024-03-02  200 200 200 403 200
GET  /v1/locations/$place/measurements?names=temperature&from=2024-03-01&to=2024-03-02  200 200 200 403 200
GET  /v1/stations/$station/measurements?names=temperature&from=2024-03-01&to=2024-03-02  200 200 200 403 200
"""
