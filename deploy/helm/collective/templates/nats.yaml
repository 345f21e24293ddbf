{{- if not .Values.nats.existing.url }}
{{- $name := printf "%s-nats" (include "collective.name" .) }}
{{- $component := list . "nats" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "collective.metadata" $component | nindent 2 }}
spec:
  selector:
    {{- include "collective.componentSelector" $component | nindent 4 }}
  ports:
    - { name: client, port: 4222 }
    {{- with .Values.nats.mqttPort }}
    - { name: mqtt, port: {{ . }} }
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "collective.metadata" (list . "routes") | nindent 2 }}
spec:
  clusterIP: None
  # No server is ready until it has found the others.
  publishNotReadyAddresses: true
  selector:
    {{- include "collective.componentSelector" $component | nindent 4 }}
  ports:
    - { name: cluster, port: 6222 }
---
{{- $headless := printf "%s-routes" (include "collective.name" .) }}
{{- with lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- if and .spec.replicas (ne (gt (int .spec.replicas) 1) (gt (int $.Values.nats.replicas) 1)) }}
{{- fail "nats.replicas cannot change between one server and a cluster: the streams would start empty. Take a backup, and restore it into a new release." }}
{{- end }}
{{- end }}
{{- $routes := list }}
{{- range until (int .Values.nats.replicas) }}
{{- $routes = append $routes (printf "nats://route:$(ROUTE_PASSWORD)@%s-%d.%s:6222" $name . $headless) }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "collective.metadata" $component | nindent 2 }}
spec:
  replicas: {{ .Values.nats.replicas }}
  serviceName: {{ $headless }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "collective.componentSelector" $component | nindent 6 }}
  template:
    metadata:
      {{- $checksum := include (print .Template.BasePath "/nats-config.yaml") . | sha256sum }}
      {{- include "collective.podMetadata" (append $component $checksum) | nindent 6 }}
    spec:
      {{- include "collective.podSettings" $component | nindent 6 }}
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: check-data
          image: {{ quote .Values.nats.image }}
          command: [sh, /etc/nats/checks.sh, layout, /data, {{ quote .Values.nats.replicas }}]
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "collective.containerSecurity" . | nindent 10 }}
          resources: {{ toJson .Values.nats.resources }}
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: data, mountPath: /data }
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          command: [nats-server, --config, /etc/nats/server.conf]
          {{- include "collective.containerSecurity" . | nindent 10 }}
          resources: {{ toJson .Values.nats.resources }}
          ports:
            - { name: client, containerPort: 4222 }
            - { name: cluster, containerPort: 6222 }
            - { name: monitor, containerPort: 8222 }
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            {{- range include "collective.natsUsers" . | fromJsonArray }}
            - name: {{ include "collective.passwordVariable" . }}
              valueFrom:
                secretKeyRef: { name: {{ include "collective.secretName" $ }}, key: {{ . }}-password }
            {{- end }}
            - { name: ROUTES, value: {{ toRawJson $routes | quote }} }
          # Only the start waits for every stream to catch up, which paces a rolling update.
          startupProbe:
            httpGet: { path: /healthz, port: monitor }
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            exec:
              command:
                - sh
                - -c
                - >-
                  wget -qO- -Y off "http://127.0.0.1:8222/healthz?js-enabled-only=true"
                  && sh /etc/nats/checks.sh writes /data 8222
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: "/healthz?js-server-only=true", port: monitor }
            timeoutSeconds: 5
          lifecycle:
            preStop:
              # Lame duck mode: the server hands over what it leads, then exits.
              exec: { command: [sh, -c, "kill -USR2 1 && sleep 50"] }
          volumeMounts:
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: data, mountPath: /data }
            {{- if .Values.nats.tlsSecret }}
            - { name: tls, mountPath: /run/secrets/tls, readOnly: true }
            {{- end }}
      volumes:
        - name: config
          configMap: { name: {{ $name }} }
        {{- with .Values.nats.tlsSecret }}
        - name: tls
          secret: { secretName: {{ . }} }
        {{- end }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.nats.storage.className }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.nats.storage.size }} }
{{- end }}
