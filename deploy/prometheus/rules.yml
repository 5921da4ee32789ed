# docs/reference/monitoring.md explains how to respond to each alert. Severity `page` means that API callers or incoming
# readings are affected right now.
# Every process reports the same installation-wide gauges, so those are combined with `max`.
groups:
  - name: barograph-requests
    rules:
      - alert: BarographRequestsFailing
        expr: sum(rate(barograph_request_failures_total[5m])) / sum(rate(barograph_requests_total[5m])) > 0.02
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail through no fault of their callers"

      - alert: BarographRequestsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(barograph_request_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: More than one request in a hundred takes over a second

      - alert: BarographSubgraphFailing
        expr: >-
          sum by (subgraph) (rate(barograph_subgraph_request_failures_total[5m]))
          / sum by (subgraph) (rate(barograph_subgraph_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of fetches from {{ $labels.subgraph }} fail"

      - alert: BarographCacheOff
        expr: barograph_cache_trusted == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} cannot follow changes, so it uses no cache"

  - name: barograph-data
    rules:
      - alert: BarographReadingsRefused
        expr: >-
          sum(rate(barograph_ingest_requests_total{outcome=~"unavailable|failed"}[2m]))
          / sum(rate(barograph_ingest_requests_total{outcome=~"accepted|unavailable|failed"}[2m])) > 0.02
        for: 3m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of stations' uploads cannot be stored"

      - alert: BarographConsumerBehind
        # Imports and deletions have lower priority than live readings, and may wait for hours.
        expr: max by (consumer, topic) (barograph_consumer_overdue_messages{topic!~".*backfill|retracting"}) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} messages of {{ $labels.topic }} have waited over a minute for {{ $labels.consumer }}"

      - alert: BarographReadingsLate
        expr: max(barograph_oldest_pending_reading_seconds) > 30
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "A reading that was accepted {{ $value | humanizeDuration }} ago is not visible yet"

      - alert: BarographOutboxStuck
        expr: max(barograph_outbox_lag_seconds) > 30
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Messages have waited {{ $value | humanizeDuration }} in SQL for Kafka"

      - alert: BarographOffsetsDisagree
        expr: max by (consumer, topic) (barograph_offset_mismatches) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "The offsets of {{ $labels.consumer }} on {{ $labels.topic }} do not match what Kafka holds"

      - alert: BarographDataLost
        expr: max(barograph_data_losses) > 0
        labels: {severity: page}
        annotations:
          summary: Accepted messages are in neither Kafka nor SQL

      - alert: BarographWorkerFailing
        expr: max(barograph_worker_errors) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} of the workers' tasks keep failing"

      - alert: BarographDiskLow
        expr: max by (disk) (barograph_disk_low) == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The disk {{ $labels.disk }} is running out of space"

      - alert: BarographDiskFull
        expr: max by (disk) (barograph_disk_full) == 1
        labels: {severity: page}
        annotations:
          summary: "The disk {{ $labels.disk }} is full"

      - alert: BarographDeadLetters
        expr: max by (consumer) (barograph_dead_letters) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.consumer }} has {{ $value }} dead letters"

      - alert: BarographArchiveBehind
        expr: max(barograph_archive_lag_seconds) > 900
        labels: {severity: ticket}
        annotations:
          summary: Records of requests are piling up in SQL, since none reach the archive

      - alert: BarographIndexDrifting
        # Each comparison of the search index with SQL repairs the differences it finds. This spans three in a row.
        expr: sum(max by (kind) (barograph_search_drift_documents)) > 0
        for: 12m
        labels: {severity: ticket}
        annotations:
          summary: The search index keeps drifting from SQL

      - alert: BarographProviderStale
        expr: max by (provider) (barograph_provider_stale) == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The weather from {{ $labels.provider }} is out of date"

  - name: barograph-processes
    rules:
      - alert: BarographServerDown
        # Requests still succeed without Redis or Elasticsearch, but more slowly.
        expr: min by (server) (barograph_server_up{server=~"redis|elasticsearch"}) == 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.server }} does not answer, and SQL stands in"

      - alert: BarographServerDown
        expr: min by (server) (barograph_server_up{server!~"redis|elasticsearch"}) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.server }} does not answer"

      - alert: BarographProcessDown
        expr: up{job="barograph"} == 0 or barograph_copy_up == 0
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "A process at {{ $labels.instance }} gives no metrics"

      - alert: BarographGatewayMissing
        expr: absent(barograph_requests_total)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No gateway gives metrics

      - alert: BarographWorkerMissing
        expr: max by (worker) (barograph_worker_needed) == 1 unless on (worker) barograph_worker_running
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "No process runs the worker {{ $labels.worker }}"

      - alert: BarographCanaryFailing
        expr: min by (check) (barograph_canary_success) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "The canary's {{ $labels.check }} check fails"

      - alert: BarographCanarySilent
        expr: absent(time() - barograph_canary_last_run_timestamp_seconds < 300)
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: No canary has finished a round in five minutes
