{{- $worker := list . "worker" }}
{{- $name := include "fleet.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fleet.metadata" $worker | nindent 2 }}
  annotations: {{ toJson .Values.worker.serviceAccountAnnotations }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fleet.metadata" $worker | nindent 2 }}
data:
  {{- include "fleet.workerFiles" . | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fleet.metadata" (list . "reviewers") | nindent 2 }}
data:
  {{- include "fleet.reviewerFiles" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleet.metadata" $worker | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "fleet.selector" $worker | nindent 6 }}
  template:
    {{- include "fleet.template" (append $worker (print (include "fleet.workerFiles" .) (include "fleet.reviewerFiles" .))) | nindent 4 }}
      serviceAccountName: {{ $name }}-worker
      # The drain, and then time to hand on what outlasted it.
      terminationGracePeriodSeconds: {{ add .Values.worker.drainSeconds 30 }}
      {{- with print (include "fleet.engineContainers" .) (include "fleet.awaitNats" .) }}
      initContainers:
        {{- . | trim | nindent 8 }}
      {{- end }}
      containers:
        - name: worker
          {{- include "fleet.container" . | nindent 10 }}
          args: [worker]
          {{- include "fleet.wholeSecrets" (list .Values.model.existingSecret .Values.tracing.existingSecret) | nindent 10 }}
          env:
            {{- include "fleet.sharedVariables" . | nindent 12 }}
            {{- include "fleet.forgeTokens" . | indent 12 }}
            {{- include "fleet.engineVariables" . | indent 12 }}
            {{- include "fleet.variables" (dict
              "FLEET_CONFIG" "/etc/fleet/configuration/fleet.toml"
              "FLEET_WORKER_LISTEN" "0.0.0.0:9090"
              "FLEET_SLOTS" .Values.worker.slots
              "FLEET_REVIEW_SLOTS" .Values.worker.reviewSlots
              "FLEET_DRAIN_SECS" .Values.worker.drainSeconds) | indent 12 }}
            {{- range .Values.worker.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 9090}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 3, timeoutSeconds: 3}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          resources: {{ toJson .Values.worker.resources }}
          volumeMounts:
            {{- include "fleet.volumeMounts" $worker | nindent 12 }}
            - {name: reviewers, mountPath: /etc/fleet/reviewers, readOnly: true}
            {{- if ne .Values.sandbox.engine "none" }}
            - {name: engine, mountPath: /run/engine}
            {{- end }}
      volumes:
        {{- include "fleet.volumes" $worker | nindent 8 }}
        - {name: reviewers, configMap: {name: {{ $name }}-reviewers}}
        {{- include "fleet.engineVolumes" . | indent 8 }}
