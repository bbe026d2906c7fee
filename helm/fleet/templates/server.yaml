{{- $server := list . "server" }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fleet.metadata" $server | nindent 2 }}
data:
  {{- include "fleet.serverFiles" . | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fleet.metadata" $server | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "fleet.selector" $server | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleet.metadata" $server | nindent 2 }}
spec:
  replicas: {{ .Values.server.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "fleet.selector" $server | nindent 6 }}
  template:
    {{- include "fleet.template" (append $server (include "fleet.serverFiles" .)) | nindent 4 }}
      {{- with include "fleet.awaitNats" . }}
      initContainers:
        {{- . | trim | nindent 8 }}
      {{- end }}
      containers:
        - name: server
          {{- include "fleet.container" . | nindent 10 }}
          args: [serve]
          {{- include "fleet.wholeSecrets" (list .Values.tracing.existingSecret) | nindent 10 }}
          env:
            {{- include "fleet.sharedVariables" . | nindent 12 }}
            {{- include "fleet.adminToken" . | nindent 12 }}
            {{- include "fleet.forgeCredentials" (list . "GITHUB_WEBHOOK_SECRET" "GITLAB_WEBHOOK_SECRET" "GITEA_WEBHOOK_SECRET") | indent 12 }}
            {{- /* FLEET_URL is for commands that are run with `kubectl exec`. */}}
            {{- include "fleet.variables" (dict
              "FLEET_URL" "http://127.0.0.1:8080"
              "FLEET_REVIEWS" (ternary "" "/etc/fleet/configuration/reviews.toml" (empty .Values.reviews.repositories))
              "FLEET_BUDGET_USD" .Values.budget.usd
              "FLEET_BUDGET_PERIOD" .Values.budget.period
              "FLEET_RUN_BUDGET_USD" .Values.budget.runUsd
              "FLEET_ALLOW" (join "," .Values.runs.allow)
              "FLEET_ALLOW_REPOSITORIES" (join "," .Values.runs.repositories)
              "FLEET_MAX_QUEUE" .Values.runs.maxQueue
              "FLEET_KEEP_DAYS" .Values.runs.keepDays
              "FLEET_JAEGER_URL" .Values.tracing.jaegerUrl) | indent 12 }}
            {{- range .Values.server.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          # Servers wait out a change of coordinator with their requests in hand, so that must not take them out of the Service.
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 3, timeoutSeconds: 3, failureThreshold: 10}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          # It answers until every node has stopped sending to it.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          resources: {{ toJson .Values.server.resources }}
          volumeMounts:
            {{- include "fleet.volumeMounts" $server | nindent 12 }}
      volumes:
        {{- include "fleet.volumes" $server | nindent 8 }}
