{{- with .Values.autoscaling }}
{{- if .enabled }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail "autoscaling.minReplicas is above maxReplicas" }}
{{- end }}
{{- $name := include "fleet.name" $ }}
{{- /* Every server reports the whole fleet's figures. */}}
{{- $servers := printf "{namespace=%q, service=\"%s-server\"}" $.Release.Namespace $name }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "fleet.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}-worker}
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ .prometheusUrl | required "autoscaling needs autoscaling.prometheusUrl" | quote }}
        query: {{ printf "max(fleet_queued_runs%s) + max(fleet_busy_slots%s) + max(fleet_running_reviews%s)" $servers $servers $servers | quote }}
        threshold: {{ quote .workPerWorker }}
        # No figures must not look like no work.
        ignoreNullValues: "false"
{{- end }}
{{- end }}
