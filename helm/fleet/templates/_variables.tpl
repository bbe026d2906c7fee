{{/* Entries of `env` for those of a dictionary's values that are not empty. Numbers are written out, and 0 is kept. */}}
{{- define "fleet.variables" -}}
{{- range $name, $value := . }}
{{- if ne (toString $value) "" }}
- {name: {{ $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
{{- end }}
{{- end }}
{{- end }}

{{/* It takes a Secret's name and a key, which is also the variable's name. */}}
{{- define "fleet.credential" -}}
- {name: {{ last . }}, valueFrom: {secretKeyRef: {name: {{ first . | quote }}, key: {{ last . }}}}}
{{- end }}

{{- define "fleet.adminToken" -}}
{{ include "fleet.credential" (list (include "fleet.secret" (list . "admin")) "FLEET_TOKEN") }}
{{- end }}

{{/* It takes the root and keys of the forge's Secret, which may lack any of them. */}}
{{- define "fleet.forgeCredentials" -}}
{{- $values := (first .).Values }}
{{- if $values.reviews.repositories }}
{{- $secret := $values.forge.existingSecret | required "reviews need forge.existingSecret" }}
{{- range rest . }}
- {name: {{ . }}, valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}, optional: true}}}
{{- end }}
{{- end }}
{{- end }}

{{- define "fleet.forgeTokens" -}}
{{ include "fleet.forgeCredentials" (list . "GITHUB_TOKEN" "GITHUB_APP_ID" "GITHUB_APP_PRIVATE_KEY" "GITLAB_TOKEN" "GITEA_TOKEN") }}
{{- end }}

{{- define "fleet.pricesVariable" -}}
{{ include "fleet.variables" (dict "FLEET_MODELS" (ternary "" "/etc/fleet/configuration/models.toml" (empty .Values.model.prices))) }}
{{- end }}

{{- define "fleet.natsVariables" -}}
{{- $external := .Values.nats.external }}
{{- if $external.existingSecret }}
{{ include "fleet.credential" (list $external.existingSecret "FLEET_NATS_URL") }}
{{- include "fleet.variables" (dict
  "FLEET_NATS_PREFIX" $external.prefix
  "FLEET_NATS_CREDS" (and $external.credsKey (print "/etc/fleet/nats/" $external.credsKey))
  "FLEET_NATS_CA" (and $external.caKey (print "/etc/fleet/nats/" $external.caKey))) }}
{{- else }}
{{ include "fleet.credential" (list (include "fleet.secret" (list . "nats")) "FLEET_NATS_PASSWORD") }}
{{- include "fleet.variables" (dict
  "FLEET_NATS_URL" (printf "nats://fleet:$(FLEET_NATS_PASSWORD)@%s:4222" (include "fleet.natsHosts" . | fromJsonArray | join ":4222,nats://"))
  "FLEET_NATS_REPLICAS" .Values.nats.replicas) }}
{{- end }}
{{- end }}

{{/* What servers and workers both get. */}}
{{- define "fleet.sharedVariables" -}}
{{ include "fleet.credential" (list (include "fleet.secret" (list . "metrics")) "FLEET_METRICS_TOKEN") }}
{{- include "fleet.natsVariables" . }}
{{- include "fleet.pricesVariable" . }}
{{- include "fleet.variables" (dict
  "FLEET_LOG_FORMAT" .Values.logFormat
  "GITHUB_SERVER_URL" .Values.forge.githubUrl
  "GITLAB_URL" .Values.forge.gitlabUrl
  "GITEA_URL" .Values.forge.giteaUrl
  "OTEL_EXPORTER_OTLP_ENDPOINT" (.Values.tracing.endpoint | default (ternary (printf "http://%s-jaeger:4318" (include "fleet.name" .)) "" .Values.jaeger.enabled))) }}
{{- end }}

{{/* `envFrom`, for those of a list of Secrets that are named. */}}
{{- define "fleet.wholeSecrets" -}}
{{- with compact . }}
envFrom:
  {{- range . }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
{{- end }}
{{- end }}
