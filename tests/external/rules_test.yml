# For `promtool test rules`. Each alert fires for its cause, and for nothing else.
rule_files: [../../deploy/prometheus/rules.yml]

tests:
  - name: a room's first gap counts
    interval: 1m
    input_series:
      - { series: 'collective_gaps_total{room="a",kind="drift",severity="low"}', values: _x9 1x20 }
    promql_expr_test:
      - expr: room:collective_gaps:rate5m * 300
        eval_time: 11m
        exp_samples: [{ labels: '{room="a"}', value: 1 }]
      - expr: room:collective_gaps:rate5m * 300
        eval_time: 20m
        exp_samples: [{ labels: '{room="a"}', value: 0 }]

  - name: a failed scrape makes no old counter look new
    interval: 1m
    input_series:
      - { series: 'collective_gaps_total{room="a",kind="drift",severity="low"}', values: 90000x39 stale 90000x30 }
      - { series: 'collective_lost_messages_total{service="focus"}', values: 7x39 stale 7x30 }
    promql_expr_test:
      - expr: room:collective_gaps:rate5m
        eval_time: 45m
        exp_samples: [{ labels: 'room:collective_gaps:rate5m{room="a"}', value: 0 }]
      - expr: ALERTS{alertname="CollectiveMessagesLost"}
        eval_time: 55m
        exp_samples: []

  - name: all is well for an hour, and then nothing is
    interval: 1m
    input_series:
      - { series: 'up{job="collective",service="sensor"}', values: 1x120 }
      - { series: 'up{job="collective",service="predictor"}', values: 1x120 }
      - { series: 'up{job="collective",service="comparator"}', values: 1x120 }
      - { series: 'up{job="collective",service="focus",instance="a"}', values: 1x120 }
      - { series: 'up{job="collective",service="focus",instance="b"}', values: 1x60 0x60 }
      - { series: 'up{job="collective",service="learner"}', values: 1x60 0x60 }
      - { series: 'collective_shards{service="sensor"}', values: 1x60 0x60 }
      - { series: 'collective_readings_total{room="a"}', values: 0+600x60 36000x60 }
      - { series: 'collective_rejected_total{reason="json"}', values: 0+1x120 }
      - { series: 'collective_latency_seconds_bucket{service="focus",le="30"}', values: 0+9x60 540x60 }
      - { series: 'collective_latency_seconds_bucket{service="focus",le="300"}', values: 0+9x120 }
      - { series: 'collective_latency_seconds_bucket{service="focus",le="+Inf"}', values: 0+9x120 }
      - { series: 'collective_write_retries_total{service="sensor",reason="full"}', values: 0x60 0+9x60 }
      - { series: 'collective_lost_messages_total{service="focus"}', values: _x110 7x10 }
      - { series: 'collective_set_aside_total{service="focus"}', values: 0x110 1x10 }
      - { series: 'collective_shard_stuck{service="focus",shard="0"}', values: 0x60 1x60 }
      - { series: 'collective_limit_used_ratio{limit="history"}', values: 0.99x120 }
      - { series: 'collective_limit_used_ratio{limit="READINGS"}', values: 0.5x60 0.95x60 }
      - { series: 'collective_alerts_total{receiver="webhook",outcome="sent"}', values: 0+1x60 60x60 }
      - { series: 'collective_alerts_total{receiver="webhook",outcome="failed"}', values: 0x60 0+1x60 }
      - { series: 'collective_pages_undelivered{receiver="webhook"}', values: _x110 1x10 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 59m
        exp_samples: []
      - expr: count by (alertname, service) (ALERTS{alertstate="firing"})
        eval_time: 115m
        exp_samples:
          - { labels: '{alertname="CollectiveServiceDown",service="learner"}', value: 1 }
          - { labels: '{alertname="CollectiveServiceIdle",service="sensor"}', value: 1 }
          - { labels: '{alertname="CollectiveFallingBehind",service="focus"}', value: 1 }
          - { labels: '{alertname="CollectiveWritesRefused",service="sensor"}', value: 1 }
          - { labels: '{alertname="CollectiveMessagesLost",service="focus"}', value: 1 }
          - { labels: '{alertname="CollectiveMessagesSetAside",service="focus"}', value: 1 }
          - { labels: '{alertname="CollectiveShardStuck",service="focus"}', value: 1 }
          - { labels: '{alertname="CollectiveRejectingInput"}', value: 1 }
          - { labels: '{alertname="CollectiveNoReadings"}', value: 1 }
          - { labels: '{alertname="CollectiveNearLimit"}', value: 1 }
          - { labels: '{alertname="CollectiveAlertsUndelivered"}', value: 1 }
          - { labels: '{alertname="CollectivePagesDropped"}', value: 1 }
