# For `promtool test rules`. Each case has a healthy twin, or a healthy time, that must raise nothing.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: Failures page, and callers' own errors do not
    interval: 1m
    input_series:
      - {series: 'barograph_requests_total{operation="Home"}', values: 0+1000x40}
      - {series: 'barograph_request_errors_total{operation="Home"}', values: 0+500x40}
      - {series: 'barograph_request_failures_total{operation="Home"}', values: 0+10x19 200+100x20}
    alert_rule_test:
      - {alertname: BarographRequestsFailing, eval_time: 19m}
      - alertname: BarographRequestsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: 10% of requests fail through no fault of their callers}

  - name: Requests are slow once over one in a hundred passes a second
    interval: 1m
    input_series:
      - {series: 'barograph_request_seconds_bucket{le="1.0"}', values: 0+995x19 19900+950x20}
      - {series: 'barograph_request_seconds_bucket{le="2.5"}', values: 0+1000x40}
      - {series: 'barograph_request_seconds_bucket{le="+Inf"}', values: 0+1000x40}
    alert_rule_test:
      - {alertname: BarographRequestsSlow, eval_time: 19m}
      - alertname: BarographRequestsSlow
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: More than one request in a hundred takes over a second}

  - name: A failing subgraph is named, and a busy or idle one is not
    interval: 1m
    input_series:
      - {series: 'barograph_subgraph_requests_total{subgraph="feed"}', values: 0+10x20}
      - {series: 'barograph_subgraph_request_failures_total{subgraph="feed"}', values: 0+5x20}
      - {series: 'barograph_subgraph_requests_total{subgraph="location"}', values: 0+9000x20}
      - {series: 'barograph_subgraph_request_failures_total{subgraph="location"}', values: 0+9x20}
      - {series: 'barograph_subgraph_requests_total{subgraph="user"}', values: 0x20}
      - {series: 'barograph_subgraph_request_failures_total{subgraph="user"}', values: 0x20}
    alert_rule_test:
      - alertname: BarographSubgraphFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page, subgraph: feed}
            exp_annotations: {summary: 50% of fetches from feed fail}

  - name: A cache that stays off is reported, and a lapse is not
    interval: 1m
    input_series:
      - {series: 'barograph_cache_trusted{instance="a"}', values: 0x10}
      - {series: 'barograph_cache_trusted{instance="b"}', values: 1x7 0 0 0}
    alert_rule_test:
      - alertname: BarographCacheOff
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: 'a cannot follow changes, so it uses no cache'}

  - name: Uploads with bad keys neither raise the alert nor hide an outage
    interval: 1m
    input_series:
      - {series: 'barograph_ingest_requests_total{outcome="accepted"}', values: 0+60x20}
      - {series: 'barograph_ingest_requests_total{outcome="unknown_key"}', values: 0+90000x20}
      - {series: 'barograph_ingest_requests_total{outcome="unavailable"}', values: 0x9 0+20x10}
    alert_rule_test:
      - {alertname: BarographReadingsRefused, eval_time: 9m}
      - alertname: BarographReadingsRefused
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "25% of stations' uploads cannot be stored"}

  - name: A consumer that is behind pages once, however many processes say so, and backfill does not
    interval: 1m
    input_series:
      - {series: 'barograph_consumer_overdue_messages{consumer="alerts",topic="weather",instance="a"}', values: 40x5}
      - {series: 'barograph_consumer_overdue_messages{consumer="alerts",topic="weather",instance="b"}', values: 40x5}
      - {series: 'barograph_consumer_overdue_messages{consumer="current",topic="weather"}', values: 0x5}
      - {series: 'barograph_consumer_overdue_messages{consumer="pipeline",topic="backfill"}', values: 900x5}
      - {series: 'barograph_consumer_overdue_messages{consumer="history",topic="weather-backfill"}', values: 900x5}
      - {series: 'barograph_consumer_overdue_messages{consumer="history",topic="retracting"}', values: 900x5}
    alert_rule_test:
      - alertname: BarographConsumerBehind
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page, consumer: alerts, topic: weather}
            exp_annotations: {summary: 40 messages of weather have waited over a minute for alerts}

  - name: Dead letters and stale providers are named
    interval: 1m
    input_series:
      - {series: 'barograph_dead_letters{consumer="history"}', values: 3x10}
      - {series: 'barograph_dead_letters{consumer="current"}', values: 0x10}
      - {series: 'barograph_provider_stale{provider="metar"}', values: 1x10}
      - {series: 'barograph_provider_stale{provider="nws"}', values: 0x10}
    alert_rule_test:
      - alertname: BarographDeadLetters
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: ticket, consumer: history}
            exp_annotations: {summary: history has 3 dead letters}
      - alertname: BarographProviderStale
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: ticket, provider: metar}
            exp_annotations: {summary: The weather from metar is out of date}

  - name: Records may wait a few minutes for the archive
    interval: 1m
    input_series:
      - {series: barograph_archive_lag_seconds, values: 0+60x20}
    alert_rule_test:
      - {alertname: BarographArchiveBehind, eval_time: 10m}
      - alertname: BarographArchiveBehind
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "Records of requests are piling up in SQL, since none reach the archive"}

  - name: Drift counts only if it comes back, of whatever kind
    interval: 1m
    input_series:
      - {series: 'barograph_search_drift_documents{kind="missing"}', values: 7x4 0x14 2x4 0x14}
      - {series: 'barograph_search_drift_documents{kind="altered"}', values: 0x24 1x14}
    alert_rule_test:
      - {alertname: BarographIndexDrifting, eval_time: 4m}
      - {alertname: BarographIndexDrifting, eval_time: 15m}
      - alertname: BarographIndexDrifting
        eval_time: 34m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: The search index keeps drifting from SQL}

  - name: A server is down if any process misses it, and pages only if nothing stands in
    interval: 1m
    input_series:
      - {series: 'barograph_server_up{server="postgres",instance="a"}', values: 0x10}
      - {series: 'barograph_server_up{server="postgres",instance="b"}', values: 1x10}
      - {series: 'barograph_server_up{server="redis",instance="a"}', values: 0x10}
      - {series: 'barograph_server_up{server="kafka",instance="a"}', values: 1x10}
    alert_rule_test:
      - alertname: BarographServerDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: page, server: postgres}
            exp_annotations: {summary: postgres does not answer}
          - exp_labels: {severity: ticket, server: redis}
            exp_annotations: {summary: 'redis does not answer, and SQL stands in'}

  - name: Silent processes and copies are reported, and the last gateway's loss pages
    interval: 1m
    input_series:
      - {series: 'up{job="barograph",instance="a"}', values: 1x4 0x10}
      - {series: 'up{job="another",instance="z"}', values: 0x15}
      - {series: 'barograph_copy_up{instance="b",copy="0"}', values: 1x15}
      - {series: 'barograph_copy_up{instance="b",copy="1"}', values: 0x15}
      - {series: 'barograph_requests_total{instance="a"}', values: 0x4 stale}
    alert_rule_test:
      - {alertname: BarographGatewayMissing, eval_time: 4m}
      - alertname: BarographGatewayMissing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: No gateway gives metrics}
      - alertname: BarographProcessDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: ticket, job: barograph, instance: a}
            exp_annotations: {summary: A process at a gives no metrics}
          - exp_labels: {severity: ticket, instance: b, copy: "1"}
            exp_annotations: {summary: A process at b gives no metrics}

  - name: A worker is missing only if it is needed and runs nowhere
    interval: 1m
    input_series:
      - {series: 'barograph_worker_needed{worker="alerts",instance="a"}', values: 1x5}
      - {series: 'barograph_worker_needed{worker="history",instance="a"}', values: 1x5}
      - {series: 'barograph_worker_needed{worker="reconciler",instance="a"}', values: 0x5}
      - {series: 'barograph_worker_running{worker="history",instance="b"}', values: 1x5}
    alert_rule_test:
      - alertname: BarographWorkerMissing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: page, worker: alerts}
            exp_annotations: {summary: No process runs the worker alerts}

  - name: A canary that fails pages, and one that stops making rounds is silent
    interval: 1m
    input_series:
      - {series: 'barograph_canary_success{check="location"}', values: 1x20}
      - {series: 'barograph_canary_success{check="history"}', values: 1 0 1 1 0x16}
      - {series: barograph_canary_last_run_timestamp_seconds, values: 0+60x9 540x10}
    alert_rule_test:
      - {alertname: BarographCanaryFailing, eval_time: 1m}
      - alertname: BarographCanaryFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: page, check: history}
            exp_annotations: {summary: "The canary's history check fails"}
      - {alertname: BarographCanarySilent, eval_time: 9m}
      - alertname: BarographCanarySilent
        eval_time: 19m
        exp_alerts: &silent
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: No canary has finished a round in five minutes}

  - name: A canary that was never started is silent too
    interval: 1m
    input_series: []
    alert_rule_test:
      - {alertname: BarographCanarySilent, eval_time: 5m, exp_alerts: *silent}

  - name: A reading or an outbox that stays late pages, and a moment's delay does not
    interval: 1m
    input_series:
      - {series: 'barograph_oldest_pending_reading_seconds', values: 0 45 0 0 0 60 120 180}
      - {series: 'barograph_outbox_lag_seconds', values: 0 45 0 0 0 60 120 180}
    alert_rule_test:
      - {alertname: BarographReadingsLate, eval_time: 1m}
      - alertname: BarographReadingsLate
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "A reading that was accepted 3m 0s ago is not visible yet"}
      - {alertname: BarographOutboxStuck, eval_time: 1m}
      - alertname: BarographOutboxStuck
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "Messages have waited 3m 0s in SQL for Kafka"}

  - name: Offsets that no worker repairs page, as do a loss and an error that lasts
    interval: 1m
    input_series:
      - {series: 'barograph_offset_mismatches{consumer="pipeline",topic="readings"}', values: 0 2 0 0 2x4}
      - {series: 'barograph_data_losses', values: 0 0 1x6}
      - {series: 'barograph_worker_errors', values: 0 2 0 0 2x4}
    alert_rule_test:
      - {alertname: BarographOffsetsDisagree, eval_time: 1m}
      - alertname: BarographOffsetsDisagree
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: page, consumer: pipeline, topic: readings}
            exp_annotations: {summary: "The offsets of pipeline on readings do not match what Kafka holds"}
      - {alertname: BarographDataLost, eval_time: 1m}
      - alertname: BarographDataLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "Accepted messages are in neither Kafka nor SQL"}
      - {alertname: BarographWorkerFailing, eval_time: 1m}
      - alertname: BarographWorkerFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "2 of the workers' tasks keep failing"}

  - name: A disk is a ticket while it runs low, and a page once it is full
    interval: 1m
    input_series:
      - {series: 'barograph_disk_low{disk="postgres"}', values: 1x12}
      - {series: 'barograph_disk_low{disk="kafka-1"}', values: 0x12}
      - {series: 'barograph_disk_full{disk="postgres"}', values: 0x9 1 1 1}
    alert_rule_test:
      - {alertname: BarographDiskLow, eval_time: 2m}
      - alertname: BarographDiskLow
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: ticket, disk: postgres}
            exp_annotations: {summary: "The disk postgres is running out of space"}
      - {alertname: BarographDiskFull, eval_time: 6m}
      - alertname: BarographDiskFull
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: page, disk: postgres}
            exp_annotations: {summary: "The disk postgres is full"}
