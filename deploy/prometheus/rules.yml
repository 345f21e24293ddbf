# These alerts are about Collective's own health. Focus sends incidents to Alertmanager itself.
# They expect job="collective" and a `service` label on every target.
groups:
  - name: collective.recording
    rules:
      - record: room:collective_readings:rate5m
        expr: sum by (room) (rate(collective_readings_total[5m]))

      # A counter of rare things first appears above zero, a step that increase() does not see.
      # So one that is under five minutes old counts whole. A failed scrape makes it stale for a
      # moment, which `last_over_time` looks past.
      - record: room_kind_severity:collective_gaps:rate5m
        expr: |
          sum by (room, kind, severity) (
            (collective_gaps_total unless last_over_time(collective_gaps_total[6h] offset 5m))
            or increase(collective_gaps_total[5m])
          ) / 300
      - record: room:collective_gaps:rate5m
        expr: sum by (room) (room_kind_severity:collective_gaps:rate5m)
      - record: room:collective_pages:increase5m
        expr: |
          sum by (room) (
            (collective_pages_total unless last_over_time(collective_pages_total[6h] offset 5m))
            or increase(collective_pages_total[5m])
          )
      - record: reason:collective_rejected:rate5m
        expr: |
          sum by (reason) (
            (collective_rejected_total unless last_over_time(collective_rejected_total[6h] offset 5m))
            or increase(collective_rejected_total[5m])
          ) / 300

      - record: service:collective_replicas:count
        expr: count by (service) (up{job="collective"} == 1)
      - record: service:collective_backlog_messages:sum
        expr: sum by (service) (collective_backlog_messages)
      - record: service:collective_latency_seconds:p99_5m
        expr: |
          histogram_quantile(0.99, sum by (service, le) (rate(collective_latency_seconds_bucket[5m])))

  - name: collective.alerts
    rules:
      - alert: CollectiveServiceDown
        expr: |
          absent(service:collective_replicas:count{service="sensor"})
          or absent(service:collective_replicas:count{service="predictor"})
          or absent(service:collective_replicas:count{service="comparator"})
          or absent(service:collective_replicas:count{service="focus"})
          or absent(service:collective_replicas:count{service="learner"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica of {{ $labels.service }} answers"
          description: Its input waits in NATS meanwhile, until the stream is full.
          runbook: docs/runbook.md#collectiveservicedown

      - alert: CollectiveServiceIdle
        expr: sum by (service) (collective_shards) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.service }} runs, but holds no share of the work"
          description: It cannot reach NATS or cannot take a lease. Its log says why.
          runbook: docs/runbook.md#collectiveserviceidle

      - alert: CollectiveFallingBehind
        expr: service:collective_latency_seconds:p99_5m > 30
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} is more than 30 seconds behind"
          description: Give it more replicas or more CPU.
          runbook: docs/runbook.md#collectivefallingbehind

      - alert: CollectiveWritesRefused
        expr: sum by (service, reason) (rate(collective_write_retries_total[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "NATS does not store what {{ $labels.service }} writes ({{ $labels.reason }})"
          description: A stream or a disk is full, or the cluster has no quorum.
          runbook: docs/runbook.md#collectivewritesrefused

      - alert: CollectiveMessagesLost
        expr: |
          sum by (service) (
            (collective_lost_messages_total unless last_over_time(collective_lost_messages_total[6h] offset 15m))
            or increase(collective_lost_messages_total[15m])
          ) > 0
        labels: { severity: critical }
        annotations:
          summary: "Messages left a log before {{ $labels.service }} read them"
          description: The service carries on without them. Its log gives the range.
          runbook: docs/runbook.md#collectivemessageslost

      - alert: CollectiveMessagesSetAside
        expr: sum by (service) (increase(collective_set_aside_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} failed on a message, and went on without it"
          description: "`collective set-aside` says what was left out, and why."
          runbook: docs/runbook.md#collectivemessagessetaside

      - alert: CollectiveShardStuck
        expr: max by (service, shard) (collective_shard_stuck) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.service }} keeps failing"
          description: Its input waits in NATS meanwhile. `collective status` has the error.
          runbook: docs/runbook.md#collectiveshardstuck

      - alert: CollectiveRejectingInput
        expr: |
          sum(reason:collective_rejected:rate5m)
            > 0.05 * (sum(room:collective_readings:rate5m) or vector(0))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Input is refused more than once for every 20 readings
          description: Subscribe to rejects.> for the reasons.
          runbook: docs/runbook.md#collectiverejectinginput

      - alert: CollectiveNoReadings
        expr: |
          (sum(room:collective_readings:rate5m) or vector(0)) == 0
            and sum(max_over_time(room:collective_readings:rate5m[1d])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Readings have stopped
          description: None was judged for over 30 minutes, though some were in the last day.
          runbook: docs/runbook.md#collectivenoreadings

      # History is meant to fill its budget, and is thinned from then on.
      - alert: CollectiveNearLimit
        expr: max by (limit) (collective_limit_used_ratio{limit!="history"}) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.limit }} is {{ $value | humanizePercentage }} used"
          description: docs/limits.md says what happens at the limit, and which setting raises it.
          runbook: docs/runbook.md#collectivenearlimit

      - alert: CollectiveAlertsUndelivered
        expr: sum by (receiver) (rate(collective_alerts_total{outcome!="sent"}[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Pages do not reach {{ $labels.receiver }}"
          description: Focus keeps trying. Check the receiver's address and token.
          runbook: docs/runbook.md#collectivealertsundelivered

      - alert: CollectivePagesDropped
        expr: max by (receiver) (collective_pages_undelivered) > 0
        labels: { severity: critical }
        annotations:
          summary: "Pages for {{ $labels.receiver }} were dropped"
          description: "`collective status` names the incidents. Acknowledge them to end this."
          runbook: docs/runbook.md#collectivepagesdropped
