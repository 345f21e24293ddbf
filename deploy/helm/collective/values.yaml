image:
  # Build deploy/Dockerfile and push it to a registry of your own.
  repository: collective
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The contents of collective.toml.
config: ""
# More variables for every service, as in a container's `env`: OTEL_*, or COLLECTIVE_* from a secret.
env: []

# A secret with the keys `token` and, for each NATS user, `<user>-password`. If empty, the chart
# makes one and keeps it over upgrades. That needs the cluster: with `helm template` or Argo CD,
# bring your own.
existingSecret: ""

# A service may also have `secrets: [name]`, each mounted at /run/secrets/<name>: a peer's key, say.
services:
  sensor:
    replicas: 2
    resources:
      requests: { cpu: 250m, memory: 256Mi }
      limits: { memory: 1Gi }
  predictor:
    replicas: 2
    resources:
      requests: { cpu: 250m, memory: 384Mi }
      limits: { memory: 3Gi }
  comparator:
    replicas: 2
    resources:
      requests: { cpu: 250m, memory: 384Mi }
      limits: { memory: 2Gi }
  focus:
    replicas: 2
    resources:
      requests: { cpu: 100m, memory: 256Mi }
      limits: { memory: 2Gi }
  learner:
    replicas: 2
    resources:
      requests: { cpu: 250m, memory: 384Mi }
      limits: { memory: 3Gi }

nodeSelector: {}
tolerations: []
podAnnotations: {}

nats:
  # Copies of each stream, and the size of the chart's own cluster: 1, 3 or 5.
  replicas: 3

  # Set `url` to use a NATS that you already run. All that follows `existing` is then ignored.
  existing:
    url: ""
    # password: user `<service>`, key `<service>-password` of existingSecret.
    # credentials: key `<service>.creds`. nkey: key `<service>.nk`.
    auth: password
    # A secret with `ca.crt`, and also `tls.crt` and `tls.key` if clientCertificate is true.
    tlsSecret: ""
    clientCertificate: false

  image: docker.io/library/nats:2.14.5-alpine
  storage:
    # With default settings the streams reserve 35 GiB.
    size: 50Gi
    className: ""
  resources:
    requests: { cpu: 500m, memory: 1Gi }
    limits: { memory: 4Gi }
  # If set, publishers may also use MQTT, on this port.
  mqttPort: null
  # Users who may publish to one subtree only, such as `line3: plant2/line3`.
  # The user `publisher` always exists, and may publish to every room.
  publishers: {}

networkPolicy:
  enabled: true
  # Who, beside the release's own pods, may connect: lists of NetworkPolicy peers.
  # By default that is every pod of the namespace.
  natsFrom: [{ podSelector: {} }]
  httpFrom: [{ podSelector: {} }]

ingress:
  enabled: false
  className: ""
  annotations: {}
  host: ""
  tlsSecret: ""

# These two need the Prometheus operator.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap that Grafana's sidecar finds by its labels.
grafanaDashboards:
  enabled: false
  labels: { grafana_dashboard: "1" }
