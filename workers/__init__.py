"""The background workers, one module or package for each: consumers of the event log, and periodic jobs.

Each worker has a `tasks(connections)` function that returns its consumers and jobs, and `runtime/` runs them.
`maintenance/` holds the tasks that an administrator starts: rebuilding derived tables, and converting old
data.
"""

# Each worker's name, as in `--role worker:NAME`, and its module, which is imported only when it is needed.
WORKERS = {
    "pipeline": "workers.pipeline",
    "current": "workers.current",
    "forecasts": "workers.forecasts",
    "history": "workers.history",
    "alerts": "workers.alerts",
    "forecast-alerts": "workers.forecast_alerts",
    "warnings": "workers.warnings",
    "deliveries": "workers.deliveries",
    "feeds": "workers.feeds",
    "likes": "workers.likes",
    "trending": "workers.trending",
    "archive": "workers.archive",
    "places": "workers.places",
    "search-index": "workers.search_index",
    "reconciler": "workers.reconciler",
    "trimming": "workers.trimming",
    "log-trimming": "workers.log_trimming",
    "crawlers": "workers.crawlers",
}
