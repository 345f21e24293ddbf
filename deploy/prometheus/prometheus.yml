global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: collective
    honor_labels: true
    authorization:
      credentials_file: /run/secrets/token
    # A name has an address for each replica of the service.
    dns_sd_configs:
      - names: [sensor, predictor, comparator, focus, learner]
        type: A
        port: 8470
        refresh_interval: 15s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
