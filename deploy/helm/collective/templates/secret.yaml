{{- if not .Values.existingSecret }}
{{- if .Values.nats.existing.url }}
{{- fail "nats.existing.url needs existingSecret, with the token and the NATS credentials" }}
{{- end }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "collective.name" .)).data | default dict }}
{{- $keys := list "token" }}
{{- range include "collective.natsUsers" . | fromJsonArray }}
{{- $keys = append $keys (printf "%s-password" .) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "collective.name" . }}
  labels:
    {{- include "collective.labels" . | nindent 4 }}
data:
  {{- /* NATS would read a value that starts with a digit as a number. */}}
  {{- range $keys }}
  {{ . }}: {{ get $kept . | default (printf "s%s" (randAlphaNum 40) | b64enc) }}
  {{- end }}
{{- end }}
