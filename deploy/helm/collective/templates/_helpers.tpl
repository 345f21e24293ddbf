{{/* Short enough for the longest suffix, and for the hash in a StatefulSet's revision label. */}}
{{- define "collective.name" -}}
{{- $name := ternary .Release.Name (printf "%s-collective" .Release.Name) (contains "collective" .Release.Name) }}
{{- $name | trunc 45 | trimSuffix "-" }}
{{- end }}

{{- define "collective.secretName" -}}
{{ .Values.existingSecret | default (include "collective.name" .) }}
{{- end }}

{{- define "collective.selector" -}}
app.kubernetes.io/name: collective
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "collective.labels" -}}
{{ include "collective.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The next three take (list $ component). */}}
{{- define "collective.componentSelector" -}}
{{ include "collective.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "collective.metadata" -}}
name: {{ include "collective.name" (first .) }}-{{ last . }}
labels:
  {{- include "collective.labels" (first .) | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "collective.podSettings" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
# Service links would add variables named COLLECTIVE_*, which are taken for settings.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "collective.componentSelector" . | nindent 8 }}
{{- end }}

{{- define "collective.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* Every user of the chart's own NATS, as a JSON list. */}}
{{- define "collective.natsUsers" -}}
{{- $builtIn := concat (keys .Values.services) (list "reader" "admin" "route" "publisher") }}
{{- range keys .Values.nats.publishers }}
{{- if has . $builtIn }}{{ fail (printf "nats.publishers: the name %q is taken" .) }}{{ end }}
{{- end }}
{{- concat $builtIn (keys .Values.nats.publishers) | sortAlpha | toJson }}
{{- end }}

{{- define "collective.passwordVariable" -}}
{{ . | upper | replace "-" "_" }}_PASSWORD
{{- end }}
