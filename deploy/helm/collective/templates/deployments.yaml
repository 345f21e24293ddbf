{{- $name := include "collective.name" . }}
{{- $existing := .Values.nats.existing }}
{{- $auth := ternary $existing.auth "password" (ne $existing.url "") }}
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
      labels:
        {{- include "collective.componentSelector" $component | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $.Values.config | quote }}
        {{- with $.Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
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
              value: {{ $existing.url | default (printf "nats://%s-nats:4222" $name) | quote }}
            - { name: COLLECTIVE_NATS__REPLICAS, value: {{ quote $.Values.nats.replicas }} }
            - { name: COLLECTIVE_NATS__{{ upper $auth }}_FILE, value: /run/secrets/collective/nats }
            {{- if eq $auth "password" }}
            - { name: COLLECTIVE_NATS__USER, value: {{ $service }} }
            {{- end }}
            {{- if $existing.tlsSecret }}
            - { name: COLLECTIVE_NATS__CA_FILE, value: /run/secrets/tls/ca.crt }
            {{- if $existing.clientCertificate }}
            - { name: COLLECTIVE_NATS__CERT_FILE, value: /run/secrets/tls/tls.crt }
            - { name: COLLECTIVE_NATS__KEY_FILE, value: /run/secrets/tls/tls.key }
            {{- end }}
            {{- end }}
            {{- if and $.Values.ingress.enabled (eq $service "focus") }}
            - name: COLLECTIVE_FOCUS__DASHBOARD_URL
              value: http{{ if $.Values.ingress.tlsSecret }}s{{ end }}://{{ $.Values.ingress.host }}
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
            {{- if $existing.tlsSecret }}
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
        {{- with $existing.tlsSecret }}
        - name: tls
          secret: { secretName: {{ . }} }
        {{- end }}
{{- end }}
