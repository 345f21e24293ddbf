# Alerts show at http://localhost:9093. To be notified, give the receiver an integration:
# https://prometheus.io/docs/alerting/latest/configuration/#receiver
route:
  receiver: people
  # Focus has already grouped gaps into incidents, and has waited before paging.
  group_by: ["..."]
  group_wait: 0s
  group_interval: 1m

receivers:
  - name: people
    # slack_configs:
    #   - api_url_file: /etc/alertmanager/slack-url
    #     send_resolved: true
    #     title: '{{ template "collective.slack.title" . }}'
    #     title_link: '{{ template "collective.link" . }}'
    #     text: '{{ template "collective.slack.text" . }}'

templates: [collective.tmpl]
