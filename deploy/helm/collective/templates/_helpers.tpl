{{/* Short enough for the longest suffix, and for the hash in a StatefulSet's revision label. */}}
{{- define "collective.name" -}}
{{- $name := ternary .Release.Name (printf "%s-collective" .Release.Name) (contains "collective" .Release.Name) }}
{{- .Values.fullnameOverride | default $name | trunc 45 | trimSuffix "-" }}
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
{{- with omit .Values.commonLabels "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/component" "app.kubernetes.io/version" "app.kubernetes.io/managed-by" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The next five take (list $ component). */}}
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

{{/* The values for one component's pods, as JSON. */}}
{{- define "collective.podValues" -}}
{{- $values := (first .).Values }}
{{- $own := get $values.services (last .) | default $values.nats }}
{{- $found := dict }}
{{- range list "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" "podLabels" "podAnnotations" }}
{{- $_ := set $found . (get (ternary $own $values (hasKey $own .)) .) }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{/* Takes a third item, the checksum of what the pods read at their start. */}}
{{- define "collective.podMetadata" -}}
{{- $component := initial . }}
{{- $pod := include "collective.podValues" $component | fromJson }}
{{- $selector := include "collective.componentSelector" $component | fromYaml -}}
labels: {{ merge $selector ($pod.podLabels | default dict) (first .).Values.commonLabels | toJson }}
annotations: {{ merge (dict "checksum/config" (last .)) ($pod.podAnnotations | default dict) | toJson }}
{{- end }}

{{- define "collective.podSettings" -}}
{{- $values := (first .).Values }}
{{- $pod := include "collective.podValues" . | fromJson -}}
automountServiceAccountToken: false
{{- with include "collective.accountName" (first .) }}
serviceAccountName: {{ quote . }}
{{- end }}
# Service links would add variables named COLLECTIVE_*, which are taken for settings.
enableServiceLinks: false
securityContext: {{ toJson $values.podSecurityContext }}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" }}
{{- with get $pod $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- if not $pod.topologySpreadConstraints }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "collective.componentSelector" . | nindent 8 }}
{{- end }}
{{- end }}

{{- define "collective.accountName" -}}
{{ .Values.serviceAccount.name | default (ternary (include "collective.name" .) "" .Values.serviceAccount.create) }}
{{- end }}

{{/* Settings that follow from the values, as TOML. `config` wins over them. */}}
{{- define "collective.defaults" -}}
{{- if .Values.ingress.enabled }}
focus.dashboard_url = "http{{ if .Values.ingress.tlsSecret }}s{{ end }}://{{ .Values.ingress.host }}"
{{- end }}
{{- if and .Values.nats.mqttPort (not .Values.nats.existing.url) }}
sensor.mqtt_port = {{ .Values.nats.mqttPort }}
{{- end }}
{{- $size := .Values.nats.storage.size }}
{{- $gib := trimSuffix "Gi" $size | int }}
{{- if and (not .Values.nats.existing.url) (hasSuffix "Gi" $size) (lt $gib 36) }}
{{- if lt $gib 4 }}{{ fail "nats.storage.size must be at least 4Gi" }}{{ end }}
{{- /* The default budgets in MiB, which suit a volume of 40 GiB. */}}
{{- $budgets := dict "storage.input_bytes" 2048 "storage.log_bytes" 4096 "storage.results_bytes" 512 "storage.public_bytes" 512 "storage.state_bytes" 12288 "learner.history_bytes" 10240 }}
{{- range $key, $mib := $budgets }}
{{ $key }} = "{{ div (mul $mib $gib) 40 }}MiB"
{{- end }}
{{- end }}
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
