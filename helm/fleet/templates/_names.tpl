{{/* Short enough for every suffix, and for a StatefulSet's revision label. */}}
{{- define "fleet.name" -}}
{{ ternary .Release.Name (print .Release.Name "-fleet") (contains "fleet" .Release.Name) | trunc 42 | trimSuffix "-" }}
{{- end }}

{{/* The helpers that take a list get the root and a component's name. */}}
{{- define "fleet.selector" -}}
app.kubernetes.io/name: fleet
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "fleet.metadata" -}}
{{- $root := first . -}}
name: {{ include "fleet.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "fleet.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- define "fleet.url" -}}
http://{{ include "fleet.name" . }}-server.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end }}

{{/* The Secret with one of the three credentials that the chart can make. It takes the root and admin, nats or metrics. */}}
{{- define "fleet.secret" -}}
{{ (get (first .).Values (last .)).existingSecret | default (print (include "fleet.name" (first .)) "-generated") }}
{{- end }}

{{/* Each bundled NATS server's host name, as JSON. */}}
{{- define "fleet.natsHosts" -}}
{{- $name := print (include "fleet.name" .) "-nats" }}
{{- $hosts := list }}
{{- range until (int .Values.nats.replicas) }}
{{- $hosts = append $hosts (printf "%s-%d.%s-peers.%s.svc" $name . $name $.Release.Namespace) }}
{{- end }}
{{- toJson $hosts }}
{{- end }}
