{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "collective.metadata" (list . "monitor") | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "collective.selector" . | nindent 6 }}
  endpoints:
    - port: http
      interval: 15s
      honorLabels: true
      authorization:
        credentials: { name: {{ include "collective.secretName" . }}, key: token }
      # The rules and dashboards expect job="collective", and the bare name in `service`.
      relabelings:
        - { action: replace, targetLabel: job, replacement: collective }
        - action: replace
          targetLabel: service
          sourceLabels: [__meta_kubernetes_service_label_app_kubernetes_io_component]
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "collective.metadata" (list . "rules") | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/rules.yml" | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "collective.metadata" (list . "dashboards") | nindent 2 }}
    {{- with .Values.grafanaDashboards.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  {{- range $path, $json := .Files.Glob "files/dashboards/*.json" }}
  collective-{{ base $path }}: {{ toString $json | quote }}
  {{- end }}
{{- end }}
