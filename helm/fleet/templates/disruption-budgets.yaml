{{- range concat (list "server" "worker") (ternary (list "nats") list (empty .Values.nats.external.existingSecret)) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "fleet.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: {{ ternary "25%" 1 (eq . "worker") }}
  unhealthyPodEvictionPolicy: {{ ternary "IfHealthyBudget" "AlwaysAllow" (eq . "nats") }}
  selector:
    matchLabels:
      {{- include "fleet.selector" (list $ .) | nindent 6 }}
{{- end }}
