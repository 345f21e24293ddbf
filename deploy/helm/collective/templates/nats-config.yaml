{{- if not .Values.nats.existing.url }}
{{- $name := include "collective.name" . }}
{{- $tls := "tls { cert_file: /run/secrets/tls/tls.crt, key_file: /run/secrets/tls/tls.key, ca_file: /run/secrets/tls/ca.crt }" }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "collective.metadata" (list . "nats") | nindent 2 }}
data:
  account.conf: {{ .Files.Get "files/account.conf" | quote }}
  checks.sh: {{ .Files.Get "files/checks.sh" | quote }}
  server.conf: |
    server_name: $POD_NAME
    listen: 0.0.0.0:4222
    http: 0.0.0.0:8222
    lame_duck_duration: 30s
    {{- if .Values.nats.tlsSecret }}
    {{ $tls }}
    {{- end }}
    jetstream {
      store_dir: /data, max_file_store: {{ .Values.nats.storage.size }}
      # The default queue drops part of a burst of plain publishes.
      max_buffered_msgs: 5000000, max_buffered_size: 1GB
      sync_interval: "1s"
    }
    {{- if gt (int .Values.nats.replicas) 1 }}
    cluster {
      name: {{ $name }}
      listen: 0.0.0.0:6222
      no_advertise: true
      authorization { user: route, password: $ROUTE_PASSWORD }
      routes: $ROUTES
      {{- if .Values.nats.tlsSecret }}
      {{ $tls }}
      {{- end }}
    }
    {{- end }}
    {{- with .Values.nats.mqttPort }}
    mqtt { listen: 0.0.0.0:{{ . }}{{ if $.Values.nats.tlsSecret }}, {{ $tls }}{{ end }} }
    {{- end }}
    accounts {
      include account.conf
      {{- /* Each publisher has an account of its own: account.conf says why. */}}
      {{- range $user, $room := merge (dict "publisher" "") .Values.nats.publishers }}
      {{- $tree := replace "/" "." $room }}
      {{- $subjects := list }}
      {{- range $kind := list "readings" "predictions" "events" }}
      {{- range ternary (list ">") (list $tree (printf "%s.>" $tree)) (eq $room "") }}
      {{- $subjects = append $subjects (printf "%s.%s" $kind .) }}
      {{- end }}
      {{- end }}
      {{- /* Sparkplug B, for a room that is everything, a group, or a node. */}}
      {{- $segments := replace "." "//" (replace "/" " " $room) | splitList " " | compact }}
      {{- $ids := concat $segments (list "*" "*") }}
      {{- $isSparkplug := le (len $segments) 2 }}
      {{- if $isSparkplug }}
      {{- range list "NBIRTH" "NDATA" "NDEATH" "DBIRTH" "DDATA" "DDEATH" }}
      {{- $device := ternary ".*" "" (hasPrefix "D" .) }}
      {{- $subjects = append $subjects (printf "spBv1//0.%s.%s.%s%s" (index $ids 0) . (index $ids 1) $device) }}
      {{- end }}
      {{- end }}
      {{ $user }} {
        jetstream { max_file: 64Mi, max_mem: 0 } # for MQTT sessions and retained values
        users: [{
          user: {{ quote $user }}
          password: ${{ include "collective.passwordVariable" $user }}
          permissions { publish: {{ toRawJson $subjects }}, subscribe: [">"] }
        }]
        imports: [
          {{- range $subjects }}
          { service: { account: COLLECTIVE, subject: {{ quote . }} } }
          {{- end }}
          {{- if $isSparkplug }}
          { stream: { account: COLLECTIVE, subject: "spBv1//0.{{ index $ids 0 }}.NCMD.{{ index $ids 1 }}" } }
          {{- end }}
        ]
      }
      {{- end }}
    }
{{- end }}
