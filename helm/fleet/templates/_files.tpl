{{/* A TOML value. toToml would write every number of a values file as a float. */}}
{{- define "fleet.tomlValue" -}}
{{- if kindIs "map" . }}
{{- $pairs := list }}
{{- range $key, $value := . }}
{{- $pairs = append $pairs (printf "%s = %s" (toJson $key) (include "fleet.tomlValue" $value)) }}
{{- end }}
{{- printf "{%s}" (join ", " $pairs) }}
{{- else }}
{{- toJson . }}
{{- end }}
{{- end }}

{{- define "fleet.tomlKeys" -}}
{{- range $key, $value := . }}
{{- if not (kindIs "invalid" $value) }}
{{ toJson $key }} = {{ include "fleet.tomlValue" $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "fleet.reviewsFile" -}}
version = 1
poll_secs = {{ int .Values.reviews.pollSeconds }}
{{- $reviewers := ternary dict (dict "reviewers_dir" "/etc/fleet/reviewers") (empty .Values.reviews.reviewers) }}
{{- range .Values.reviews.repositories }}

[[repositories]]
{{- include "fleet.tomlKeys" (merge (deepCopy .) $reviewers) }}
{{- end }}
{{- end }}

{{- define "fleet.settingsFile" -}}
version = 1
{{- $settings := deepCopy .Values.settings }}
{{- if ne .Values.sandbox.engine "none" }}
{{- $_ := mergeOverwrite $settings (dict "sandbox" (dict "image" (.Values.sandbox.image | required "a sandbox's engine needs sandbox.image"))) }}
{{- end }}
{{- range $table, $keys := $settings }}

[{{ $table }}]
{{- include "fleet.tomlKeys" $keys }}
{{- end }}
{{- end }}

{{/* The data of the three ConfigMaps that servers and workers mount. */}}
{{- define "fleet.serverFiles" -}}
{{ dict "reviews.toml" (include "fleet.reviewsFile" .) "models.toml" .Values.model.prices | toYaml }}
{{- end }}

{{- define "fleet.workerFiles" -}}
{{ dict "fleet.toml" (include "fleet.settingsFile" .) "models.toml" .Values.model.prices | toYaml }}
{{- end }}

{{- define "fleet.reviewerFiles" -}}
{{- $files := dict }}
{{- range $name, $text := .Values.reviews.reviewers }}
{{- $_ := set $files (print $name ".md") $text }}
{{- end }}
{{- toYaml $files }}
{{- end }}
