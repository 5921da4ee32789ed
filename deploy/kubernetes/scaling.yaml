# Runs one worker pod for every 500 messages of lag of the consumer that is furthest behind.
# Backfill (imports of old readings) has no trigger: it has low priority, and more of it at once would slow
# live readings.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: workers
spec:
  scaleTargetRef:
    name: workers
  minReplicaCount: 2
  maxReplicaCount: 20
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Scale down slowly, because every change pauses the consumers for a rebalance.
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - {type: Percent, value: 50, periodSeconds: 120}
  triggers:
    - type: kafka
      metadata:
        <<: &lag
          bootstrapServersFromEnv: BAROGRAPH_KAFKA
          lagThreshold: "500"
          # A consumer whose offset does not advance is waiting for an outage to end, so more workers would not help.
          excludePersistentLag: "true"
        consumerGroup: barograph.pipeline.readings
        topic: barograph.readings
    - type: kafka
      metadata:
        <<: *lag
        consumerGroup: barograph.current.weather
        topic: barograph.weather
    - type: kafka
      metadata:
        <<: *lag
        consumerGroup: barograph.forecasts.weather
        topic: barograph.weather
    - type: kafka
      metadata:
        <<: *lag
        consumerGroup: barograph.history.weather
        topic: barograph.weather
    - type: kafka
      metadata:
        <<: *lag
        consumerGroup: barograph.alerts.weather
        topic: barograph.weather
    - type: kafka
      metadata:
        <<: *lag
        consumerGroup: barograph.alerts.changes
        topic: barograph.changes
    - type: kafka
      metadata:
        <<: *lag
        consumerGroup: barograph.forecast-alerts.changes
        topic: barograph.changes
    - type: kafka
      metadata:
        <<: *lag
        consumerGroup: barograph.search-index.changes
        topic: barograph.changes
    - type: kafka
      metadata:
        <<: *lag
        consumerGroup: barograph.warnings.warnings
        topic: barograph.warnings
    - type: kafka
      metadata:
        <<: *lag
        consumerGroup: barograph.feeds.posts
        topic: barograph.posts
    - type: kafka
      metadata:
        <<: *lag
        consumerGroup: barograph.likes.likes
        topic: barograph.likes
    - type: kafka
      metadata:
        <<: *lag
        consumerGroup: barograph.trending.requests
        topic: barograph.requests
