apiVersion: apps/v1
kind: Deployment
metadata:
  name: workers
spec:
  # `replicas` is omitted because KEDA sets it, and each `kubectl apply` would reset it.
  selector:
    matchLabels: {app.kubernetes.io/component: workers}
  template:
    metadata:
      labels: {app.kubernetes.io/component: workers}
    spec:
      containers:
        - name: barograph
          image: barograph
          args: [serve, --host, 0.0.0.0, --port, "4000", --role, worker]
          resources:
            requests: {cpu: 500m, memory: 384Mi}
            limits: {memory: 1Gi}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: workers}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: workers
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: workers}
