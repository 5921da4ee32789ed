# Deploys only Barograph's own processes. You provide the backing servers, the Secret and the image:
# see docs/reference/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: barograph

labels:
  - pairs: {app.kubernetes.io/name: barograph}
    includeSelectors: true

resources:
  - migrate.yaml
  - gateway.yaml
  - ingest.yaml
  - subgraphs.yaml
  - workers.yaml
  - scaling.yaml
  - canary.yaml
  - ingress.yaml

configMapGenerator:
  - name: settings
    literals:
      - BAROGRAPH_SUBGRAPH_URL=http://subgraphs:4000/subgraphs/{name}
      - BAROGRAPH_LOG_FORMAT=json
      # This gives a pod time to be removed from its Service before it stops listening.
      - BAROGRAPH_DRAIN_DELAY=10
      # This must be at least the maximum number of workers in scaling.yaml, or some would get no partition.
      - BAROGRAPH_KAFKA_PARTITIONS=24

patches:
  - path: patches/confined.yaml
    target: {kind: Deployment|Job}
  - path: patches/settings.yaml
    target: {kind: Deployment|Job, name: migrate|gateway|ingest|subgraphs|workers}
  - path: patches/serving.yaml
    target: {kind: Deployment, name: gateway|ingest|subgraphs|workers}
