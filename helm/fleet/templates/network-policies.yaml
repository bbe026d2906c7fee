{{/* A peer that is some of this release's pods. It takes the root and their components' names. */}}
{{- define "fleet.peer" -}}
{{ dict "podSelector" (dict
  "matchLabels" (include "fleet.selector" (list (first .) "") | fromYaml)
  "matchExpressions" (list (dict "key" "app.kubernetes.io/component" "operator" "In" "values" (rest .)))) | toJson }}
{{- end }}

{{- define "fleet.policy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fleet.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fleet.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $dns := "{ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}" }}
{{- range $component, $port := dict "server" 8080 "worker" 9090 }}
---
{{ include "fleet.policy" (list $ $component) }}
  ingress:
    - ports: [{port: {{ $port }}}]
      {{- with $.Values.networkPolicy.from }}
      from:
        - {{ include "fleet.peer" (list $ "limits" "test") }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - {{ $dns }}
    - to: [{{ include "fleet.peer" (list $ "nats" "jaeger") }}]
      ports: [{port: 4222}, {port: 4318}]
    {{- range $.Values.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- /* The test calls the model's endpoint, so it has the workers' way out. */}}
{{- range $component, $further := dict "limits" list "test" .Values.networkPolicy.egress }}
---
{{ include "fleet.policy" (list $ $component) }}
  egress:
    - {{ $dns }}
    - to: [{{ include "fleet.peer" (list $ "server") }}]
      ports: [{port: 8080}]
    {{- range $further }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- if not .Values.nats.external.existingSecret }}
---
{{ include "fleet.policy" (list . "nats") }}
  ingress:
    - from: [{{ include "fleet.peer" (list . "server" "worker") }}]
      ports: [{port: 4222}]
    - from: [{{ include "fleet.peer" (list . "nats") }}]
      ports: [{port: 6222}]
  egress:
    - {{ $dns }}
    - to: [{{ include "fleet.peer" (list . "nats") }}]
      ports: [{port: 6222}]
{{- end }}
{{- if .Values.jaeger.enabled }}
---
{{ include "fleet.policy" (list . "jaeger") }}
  # Its pages have no login, so they are left to `kubectl port-forward`.
  ingress:
    - from: [{{ include "fleet.peer" (list . "server" "worker") }}]
      ports: [{port: 4318}]
{{- end }}
{{- end }}
