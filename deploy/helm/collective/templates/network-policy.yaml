{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "collective.metadata" (list . "network") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "collective.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- $callers := dict "8470" .Values.networkPolicy.httpFrom "4222" .Values.networkPolicy.natsFrom }}
    {{- with .Values.nats.mqttPort }}{{ $_ := set $callers (toString .) $.Values.networkPolicy.natsFrom }}{{ end }}
    {{- range $port, $others := $callers }}
    - ports: [{ port: {{ $port }} }]
      from:
        - podSelector:
            matchLabels:
              {{- include "collective.selector" $ | nindent 14 }}
        {{- with $others }}{{ toYaml . | nindent 8 }}{{ end }}
    {{- end }}
    - ports: [{ port: 6222 }]
      from:
        - podSelector:
            matchLabels:
              {{- include "collective.componentSelector" (list . "nats") | nindent 14 }}
{{- end }}
