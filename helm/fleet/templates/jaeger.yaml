{{- if .Values.jaeger.enabled }}
{{- $jaeger := list . "jaeger" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "fleet.metadata" $jaeger | nindent 2 }}
spec:
  selector:
    {{- include "fleet.selector" $jaeger | nindent 4 }}
  ports:
    - {name: otlp, port: 4318}
    - {name: pages, port: 16686}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleet.metadata" $jaeger | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "fleet.selector" $jaeger | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fleet.selector" $jaeger | nindent 8 }}
    spec:
      {{- include "fleet.pod" . | nindent 6 }}
      {{- include "fleet.besideServers" . | nindent 6 }}
      containers:
        - name: jaeger
          image: {{ quote .Values.jaeger.image }}
          {{- include "fleet.confined" . | nindent 10 }}
          ports:
            - {name: otlp, containerPort: 4318}
            - {name: pages, containerPort: 16686}
          readinessProbe: {httpGet: {path: /, port: pages}, periodSeconds: 3}
          resources: {{ toJson .Values.jaeger.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
{{- end }}
