{{- $components := keys .Values.services | sortAlpha }}
{{- if not .Values.nats.existing.url }}{{ $components = append $components "nats" }}{{ end }}
{{- range $components }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "collective.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "collective.componentSelector" (list $ .) | nindent 6 }}
{{- end }}
