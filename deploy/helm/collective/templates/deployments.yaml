{{- $name := include "collective.name" . }}
{{- $existing := .Values.nats.existing }}
{{- $auth := ternary $existing.auth "password" (ne $existing.url "") }}
{{- $tlsSecret := ternary $existing.tlsSecret .Values.nats.tlsSecret (ne $existing.url "") }}
{{- $hasCertificate := and $existing.url $existing.clientCertificate }}
{{- range $service, $own := .Values.services }}
{{- $component := list $ $service }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "collective.metadata" $component | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "collective.componentSelector" $component | nindent 6 }}
  template:
    metadata:
      {{- include "collective.podMetadata" (append $component (sha256sum $.Values.config)) | nindent 6 }}
    spec:
      {{- include "collective.podSettings" $component | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: {{ $service }}
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: [serve, {{ $service }}]
          {{- include "collective.containerSecurity" $ | nindent 10 }}
          resources: {{ toJson $own.resources }}
          ports:
            - { name: http, containerPort: 8470 }
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
            - { name: COLLECTIVE_CONFIG, value: /etc/collective/collective.toml }
            - { name: COLLECTIVE_HTTP__ADVERTISE_URL, value: "http://$(POD_IP):8470" }
            - { name: COLLECTIVE_HTTP__TOKEN_FILE, value: /run/secrets/collective/token }
            - name: COLLECTIVE_NATS__URL
              value: {{ $existing.url | default (printf "%s://%s-nats:4222" (ternary "nats" "tls" (empty $tlsSecret)) $name) | quote }}
            - { name: COLLECTIVE_NATS__REPLICAS, value: {{ quote $.Values.nats.replicas }} }
            - { name: COLLECTIVE_NATS__{{ upper $auth }}_FILE, value: /run/secrets/collective/nats }
            {{- if eq $auth "password" }}
            - { name: COLLECTIVE_NATS__USER, value: {{ $service }} }
            {{- end }}
            {{- if $tlsSecret }}
            - { name: COLLECTIVE_NATS__CA_FILE, value: /run/secrets/tls/ca.crt }
            {{- if $hasCertificate }}
            - { name: COLLECTIVE_NATS__CERT_FILE, value: /run/secrets/tls/tls.crt }
            - { name: COLLECTIVE_NATS__KEY_FILE, value: /run/secrets/tls/tls.key }
            {{- end }}
            {{- end }}
            {{- with include "collective.defaults" $ | trim }}
            - { name: COLLECTIVE_DEFAULTS, value: {{ quote . }} }
            {{- end }}
            {{- with $.Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          volumeMounts:
            - { name: config, mountPath: /etc/collective, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/collective, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- range $number, $secret := $own.secrets }}
            - { name: own-{{ $number }}, mountPath: /run/secrets/{{ $secret }}, readOnly: true }
            {{- end }}
            {{- if $tlsSecret }}
            - { name: tls, mountPath: /run/secrets/tls, readOnly: true }
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ $name }}-config }
        - name: secrets
          secret:
            secretName: {{ include "collective.secretName" $ }}
            items:
              - { key: token, path: token }
              - key: {{ $service }}{{ get (dict "password" "-password" "credentials" ".creds" "nkey" ".nk") $auth }}
                path: nats
        - name: tmp
          emptyDir: { sizeLimit: 256Mi }
        {{- range $number, $secret := $own.secrets }}
        - name: own-{{ $number }}
          secret: { secretName: {{ $secret }} }
        {{- end }}
        {{- with $tlsSecret }}
        - name: tls
          secret:
            secretName: {{ . }}
            {{- if not $hasCertificate }}
            items: [{ key: ca.crt, path: ca.crt }]
            {{- end }}
        {{- end }}
{{- end }}
