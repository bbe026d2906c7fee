{{- $wanted := dict
  "FLEET_TOKEN" (not .Values.admin.existingSecret)
  "FLEET_METRICS_TOKEN" (not .Values.metrics.existingSecret)
  "FLEET_NATS_PASSWORD" (not (or .Values.nats.existingSecret .Values.nats.external.existingSecret)) }}
{{- if has true (values $wanted) }}
{{- $earlier := (lookup "v1" "Secret" .Release.Namespace (print (include "fleet.name" .) "-generated")).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "fleet.metadata" (list . "generated") | nindent 2 }}
  # A hook is no part of a revision, so a rollback cannot bring back a credential that was rotated.
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
data:
  {{- range $key, $isWanted := $wanted }}
  {{- if $isWanted }}
  {{ $key }}: {{ get $earlier $key | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
  {{- end }}
{{- end }}
