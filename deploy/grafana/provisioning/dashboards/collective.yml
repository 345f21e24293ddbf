apiVersion: 1
providers:
  - name: Collective
    folder: Collective
    type: file
    options:
      path: /etc/grafana/dashboards
