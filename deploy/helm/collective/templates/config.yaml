apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "collective.metadata" (list . "config") | nindent 2 }}
data:
  collective.toml: {{ .Values.config | quote }}
