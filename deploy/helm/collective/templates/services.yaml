{{- range $service, $_ := .Values.services }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "collective.metadata" (list $ $service) | nindent 2 }}
spec:
  selector:
    {{- include "collective.componentSelector" (list $ $service) | nindent 4 }}
  ports:
    - { name: http, port: 8470, targetPort: http }
{{- end }}
