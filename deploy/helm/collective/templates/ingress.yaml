{{- if .Values.ingress.enabled }}
{{- $host := required "ingress.host is needed when the ingress is enabled" .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "collective.metadata" (list . "ingress") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - { hosts: [{{ quote $host }}], secretName: {{ . }} }
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- range $path, $service := dict "/" "focus" "/api/v1/write" "sensor" "/v1/metrics" "sensor" }}
          - path: {{ $path }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "collective.name" $ }}-{{ $service }}
                port: { name: http }
          {{- end }}
{{- end }}
