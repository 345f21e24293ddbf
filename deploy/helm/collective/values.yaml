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

# In place of `<release>-collective`, at the start of every object's name.
fullnameOverride: ""
# For every object and pod.
commonLabels: {}

# The pods never call the Kubernetes API, so its token is not mounted.
serviceAccount:
  create: false
  # If empty: the release's name when it is created, and else the namespace's default account.
  name: ""
  annotations: {}

# For every pod. Each of these seven can also be set under `services.<name>` or `nats`, which wins.
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# If empty, each component's pods spread over nodes.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}

# Where the cluster assigns ids, as OpenShift does, set the three numbers to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }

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
    # The streams' default budgets come to 35 GiB. Under 36Gi they shrink to fit, down to 4Gi.
    size: 50Gi
    className: ""
  resources:
    requests: { cpu: 500m, memory: 1Gi }
    limits: { memory: 4Gi }
  # A secret with `ca.crt`, `tls.crt` and `tls.key`. Clients, MQTT and routes then need TLS.
  tlsSecret: ""
  # If set, publishers may also use MQTT, on this port.
  mqttPort: null
  # Users who may publish to one subtree only, such as `line3: plant2/line3`.
  # The user `publisher` always exists, and may publish to every room.
  publishers: {}

networkPolicy:
  enabled: true
  # Who, beside the release's own pods, may connect: lists of NetworkPolicy peers.
  # By default NATS admits the namespace. HTTP, which needs the token, admits every pod of the
  # cluster, since Prometheus and the ingress controller are usually elsewhere.
  natsFrom: [{ podSelector: {} }]
  httpFrom: [{ namespaceSelector: {} }]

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
