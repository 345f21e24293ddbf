# docker compose up                    the system, with Prometheus, Alertmanager and Grafana
# docker compose --profile demo up     the same, with a simulated fleet
# docker compose run --rm secrets show the dashboard's token and the passwords
name: collective

x-hardened: &hardened
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: local

x-image: &image
  <<: *hardened
  image: collective:local
  pull_policy: never

x-service: &service
  <<: *image
  tmpfs: [/tmp]
  stop_grace_period: 30s
  depends_on:
    nats: { condition: service_healthy }
  healthcheck:
    test:
      - CMD
      # The image has no HTTP client but Python, which is slow to start and heeds HTTP_PROXY.
      - bash
      - -c
      - >-
        exec 3<>/dev/tcp/127.0.0.1/8470 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3
        && grep -q '^HTTP/1.1 200' <&3
    interval: 10s
    timeout: 5s
    start_period: 60s

x-environment: &environment
  COLLECTIVE_CONFIG: /etc/collective.toml
  COLLECTIVE_NATS__URL: nats://nats:4222
  COLLECTIVE_NATS__PASSWORD_FILE: /run/secrets/password
  COLLECTIVE_HTTP__HOST: 0.0.0.0
  COLLECTIVE_HTTP__TOKEN_FILE: /run/secrets/token
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_HEADERS:
  OTEL_EXPORTER_OTLP_PROTOCOL:
  OTEL_RESOURCE_ATTRIBUTES:
  OTEL_SERVICE_NAME:

x-settings: &settings ${COLLECTIVE_CONFIG:-./deploy/compose/collective.toml}:/etc/collective.toml:ro

services:
  # Makes the secrets on first start, and gives each container a volume with only its own.
  secrets:
    <<: *image
    pull_policy: build
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: ${EXTRAS:-}
    entrypoint: [python3, /make_secrets.py, /secrets]
    user: root
    network_mode: none
    restart: "no"
    logging: { driver: none }
    environment:
      PUBLISHERS: ${PUBLISHERS:-}
      MQTT_PORT: ${MQTT_PORT:-}
    volumes:
      - ./deploy/compose/make_secrets.py:/make_secrets.py:ro
      - secrets-nats:/secrets/nats
      - secrets-sensor:/secrets/sensor
      - secrets-predictor:/secrets/predictor
      - secrets-comparator:/secrets/comparator
      - secrets-focus:/secrets/focus
      - secrets-learner:/secrets/learner
      - secrets-publisher:/secrets/publisher
      - secrets-admin:/secrets/admin
      - secrets-prometheus:/secrets/prometheus
      - secrets-grafana:/secrets/grafana

  nats:
    <<: *hardened
    image: nats:2.14.5-alpine
    command:
      - sh
      - -ac
      - . /etc/nats/secrets/passwords.env && exec nats-server --config /etc/nats/server.conf
    depends_on:
      secrets: { condition: service_completed_successfully }
    ports: ["127.0.0.1:4222:4222", "127.0.0.1:${MQTT_PORT:-}:${MQTT_PORT:-1883}"]
    volumes:
      - ./deploy/nats/server.conf:/etc/nats/server.conf:ro
      - ./deploy/nats/account.conf:/etc/nats/account.conf:ro
      - ./deploy/nats/checks.sh:/etc/nats/checks.sh:ro
      - secrets-nats:/etc/nats/secrets:ro
      - nats:/data
    stop_grace_period: 30s
    healthcheck:
      test:
        - CMD
        - sh
        - -c
        # Docker restarts no container for being unhealthy, so one that cannot store ends itself.
        - >-
          wget -qO- -Y off http://127.0.0.1:8222/healthz
          || { sh /etc/nats/checks.sh writes /data 8222 || kill 1; exit 1; }
      interval: 5s
      start_period: 5m

  sensor:
    <<: *service
    command: [serve, sensor]
    environment:
      <<: *environment
      COLLECTIVE_NATS__USER: sensor
      COLLECTIVE_HTTP__ADVERTISE_URL: http://sensor:8470
      # With an MQTT listener, the sensor reads Sparkplug B.
      COLLECTIVE_DEFAULTS: ${MQTT_PORT:+sensor.mqtt_port = ${MQTT_PORT}}
    ports: ["127.0.0.1:8471:8470"]
    volumes: [*settings, "secrets-sensor:/run/secrets:ro"]

  predictor:
    <<: *service
    command: [serve, predictor]
    environment:
      <<: *environment
      COLLECTIVE_NATS__USER: predictor
      COLLECTIVE_HTTP__ADVERTISE_URL: http://predictor:8470
    volumes: [*settings, "secrets-predictor:/run/secrets:ro"]

  comparator:
    <<: *service
    command: [serve, comparator]
    environment:
      <<: *environment
      COLLECTIVE_NATS__USER: comparator
      COLLECTIVE_HTTP__ADVERTISE_URL: http://comparator:8470
    volumes: [*settings, "secrets-comparator:/run/secrets:ro"]

  focus:
    <<: *service
    command: [serve, focus]
    # The variables that `url_env` names in [[receivers]]. Only focus gets them.
    env_file: [{ path: "${RECEIVERS_ENV:-receivers.env}", required: false }]
    environment:
      <<: *environment
      COLLECTIVE_NATS__USER: focus
      COLLECTIVE_HTTP__ADVERTISE_URL: http://focus:8470
      # The settings file wins over these.
      COLLECTIVE_DEFAULTS: |
        focus.alertmanager_urls = ["http://alertmanager:9093"]
        focus.dashboard_url = "http://localhost:8470"
    ports: ["127.0.0.1:8470:8470"]
    volumes: [*settings, "secrets-focus:/run/secrets:ro"]

  learner:
    <<: *service
    command: [serve, learner]
    environment:
      <<: *environment
      COLLECTIVE_NATS__USER: learner
      COLLECTIVE_HTTP__ADVERTISE_URL: http://learner:8470
    volumes: [*settings, "secrets-learner:/run/secrets:ro"]

  fleet:
    <<: *image
    profiles: [demo]
    command: [simulate]
    environment:
      COLLECTIVE_NATS__URL: nats://nats:4222
      COLLECTIVE_NATS__USER: publisher
      COLLECTIVE_NATS__PASSWORD_FILE: /run/secrets/password
    depends_on:
      sensor: { condition: service_healthy }
    volumes: ["secrets-publisher:/run/secrets:ro"]

  # For commands that need more of NATS than any service may have: backup, restore and publish.
  admin:
    <<: *image
    profiles: [tools]
    restart: "no"
    tmpfs: [/tmp]
    environment:
      <<: *environment
      COLLECTIVE_NATS__USER: admin
    depends_on:
      nats: { condition: service_healthy }
    volumes: [*settings, "secrets-admin:/run/secrets:ro"]

  prometheus:
    <<: *hardened
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=2GB
      - --web.external-url=http://localhost:9090
      - --web.cors.origin=http://localhost:9090
    depends_on:
      secrets: { condition: service_completed_successfully }
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - secrets-prometheus:/run/secrets:ro
      - prometheus:/prometheus
    healthcheck:
      # BusyBox's wget heeds http_proxy, and not no_proxy.
      test: [CMD, wget, -qO-, -Y, "off", "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *hardened
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.external-url=http://localhost:9093
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./deploy/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      test: [CMD, wget, -qO-, -Y, "off", "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *hardened
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    depends_on:
      secrets: { condition: service_completed_successfully }
    ports: ["127.0.0.1:3000:3000"]
    tmpfs: [/tmp]
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - secrets-grafana:/run/secrets:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -qO-, -Y, "off", "http://127.0.0.1:3000/api/health"]

volumes:
  nats:
  prometheus:
  alertmanager:
  grafana:
  secrets-nats:
  secrets-sensor:
  secrets-predictor:
  secrets-comparator:
  secrets-focus:
  secrets-learner:
  secrets-publisher:
  secrets-admin:
  secrets-prometheus:
  secrets-grafana:
