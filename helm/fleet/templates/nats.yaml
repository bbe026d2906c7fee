{{- define "fleet.natsFile" -}}
server_name: $POD_NAME
port: 4222
http_port: 8222
authorization { user: fleet, password: $PASSWORD }
jetstream {
  store_dir: /data
  max_memory_store: 0
  # The rest of the volume is for the servers' own logs of changes.
  max_file_store: {{ mul (trimSuffix "Gi" .Values.nats.storage.size | int) 900 }}MB
  {{- with .Values.nats.syncInterval }}
  sync_interval: {{ quote . }}
  {{- end }}
}
{{- if gt (int .Values.nats.replicas) 1 }}
cluster {
  name: fleet
  port: 6222
  # Clients have the servers' names, which outlast their addresses.
  no_advertise: true
  authorization { user: route, password: $PASSWORD }
  routes: $ROUTES
}
{{- end }}
{{- end }}

{{- if not .Values.nats.external.existingSecret }}
{{- $nats := list . "nats" }}
{{- $name := include "fleet.name" . }}
{{- $running := dig "spec" "replicas" 0 (lookup "apps/v1" "StatefulSet" .Release.Namespace (print $name "-nats")) | int }}
{{- if and $running (ne $running (int .Values.nats.replicas)) }}
{{- fail (printf "nats.replicas is %d for good, because its streams were made for that many" $running) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fleet.metadata" $nats | nindent 2 }}
data:
  nats.conf: |
    {{- include "fleet.natsFile" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fleet.metadata" $nats | nindent 2 }}
spec:
  selector:
    {{- include "fleet.selector" $nats | nindent 4 }}
  ports:
    - {name: client, port: 4222}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fleet.metadata" (list . "nats-peers") | nindent 2 }}
spec:
  clusterIP: None
  # None is ready before they have found each other.
  publishNotReadyAddresses: true
  selector:
    {{- include "fleet.selector" $nats | nindent 4 }}
  ports:
    - {name: client, port: 4222}
    - {name: cluster, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "fleet.metadata" $nats | nindent 2 }}
spec:
  replicas: {{ .Values.nats.replicas }}
  serviceName: {{ $name }}-nats-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "fleet.selector" $nats | nindent 6 }}
  template:
    {{- include "fleet.template" (append $nats (include "fleet.natsFile" .)) | nindent 4 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          args: [--config, /etc/nats/nats.conf]
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "fleet.confined" . | nindent 10 }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- include "fleet.credential" (list (include "fleet.secret" $nats) "FLEET_NATS_PASSWORD") | nindent 12 }}
            {{- $routes := list }}
            {{- range include "fleet.natsHosts" . | fromJsonArray }}
            {{- $routes = append $routes (printf "nats://route:$(FLEET_NATS_PASSWORD)@%s:6222" .) }}
            {{- end }}
            {{- /* NATS parses a variable's value, and would take a bare password that starts with a digit for a number. */}}
            {{- include "fleet.variables" (dict "PASSWORD" (quote "$(FLEET_NATS_PASSWORD)") "ROUTES" (toJson $routes)) | indent 12 }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # A roll-out goes on to the next server only when this one has caught up with every stream.
          startupProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 3, timeoutSeconds: 5, failureThreshold: 600}
          readinessProbe: {httpGet: {path: "/healthz?js-server-only=true", port: monitor}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /varz, port: monitor}, periodSeconds: 30, timeoutSeconds: 10}
          resources: {{ toJson .Values.nats.resources }}
          volumeMounts:
            - {name: configuration, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: configuration, configMap: {name: {{ $name }}-nats}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.nats.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.nats.storage.size }}}
{{- end }}
