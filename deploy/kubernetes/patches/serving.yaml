# What the pods that run `barograph serve` have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "4000"
    spec:
      # This covers BAROGRAPH_DRAIN_DELAY, plus 25 s to finish in-flight requests and shut down.
      terminationGracePeriodSeconds: 40
      containers:
        - name: barograph
          ports:
            - {name: http, containerPort: 4000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 90
          # This does not use /readyz, because restarting the pod cannot fix an outage of a backing server.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
