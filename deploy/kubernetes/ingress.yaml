# Only these paths are public, which keeps /metrics inside the cluster. Set the host in your overlay.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: barograph
spec:
  tls:
    - hosts: [weather.example.org]
      secretName: barograph-tls
  rules:
    - host: weather.example.org
      http:
        paths:
          - path: /v1/telemetry
            pathType: Exact
            backend: {service: {name: ingest, port: {name: http}}}
          - path: /
            pathType: Exact
            backend: {service: {name: gateway, port: {name: http}}}
          - path: /console
            pathType: Prefix
            backend: {service: {name: gateway, port: {name: http}}}
          - path: /graphql
            pathType: Prefix
            backend: {service: {name: gateway, port: {name: http}}}
          - path: /v1
            pathType: Prefix
            backend: {service: {name: gateway, port: {name: http}}}
          - path: /openapi.json
            pathType: Exact
            backend: {service: {name: gateway, port: {name: http}}}
          - path: /auth
            pathType: Prefix
            backend: {service: {name: gateway, port: {name: http}}}
          - path: /oauth
            pathType: Prefix
            backend: {service: {name: gateway, port: {name: http}}}
---
# Consumer weather stations support only plain HTTP and do not follow redirects. An annotation applies to every
# path of an Ingress, so their paths have a separate Ingress, which the controller merges with the one above.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: barograph-stations
  annotations:
    nginx.ingress.kubernetes.io/ssl-redirect: "false"
    nginx.ingress.kubernetes.io/force-ssl-redirect: "false"
spec:
  tls:
    - hosts: [weather.example.org]
      secretName: barograph-tls
  rules:
    - host: weather.example.org
      http:
        paths:
          - path: /v1/ecowitt
            pathType: Prefix
            backend: {service: {name: ingest, port: {name: http}}}
          - path: /weatherstation
            pathType: Prefix
            backend: {service: {name: ingest, port: {name: http}}}
