{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "fleet.metadata" (list $ "worker") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "fleet.selector" (list $ "worker") | nindent 4 }}
  ports:
    - {name: http, port: 9090}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- mergeOverwrite (dict "labels" (deepCopy .labels)) (include "fleet.metadata" (list $ "metrics") | fromYaml) | toYaml | nindent 2 }}
spec:
  # Only the servers' and the workers' Services have a port of this name.
  selector:
    matchLabels:
      {{- include "fleet.selector" (list $ "") | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .interval }}
      authorization:
        credentials: {name: {{ include "fleet.secret" (list $ "metrics") | quote }}, key: FLEET_METRICS_TOKEN}
{{- end }}
{{- end }}
