{{/* What every pod has: the Pod Security Standard `restricted`, and no way to the cluster's API. */}}
{{- define "fleet.pod" -}}
automountServiceAccountToken: false
# They would set variables that start with FLEET_.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- with .Values.runAsUser }}
  runAsUser: {{ int . }}
  runAsGroup: {{ int . }}
  fsGroup: {{ int . }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "fleet.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "fleet.container" -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{ include "fleet.confined" . }}
{{- end }}

{{- define "fleet.smallResources" -}}
resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 256Mi}
{{- end }}

{{/* The start of a pod's template. It takes the root, a component's name, and the configuration whose change rolls it. */}}
{{- define "fleet.template" -}}
{{- $root := index . 0 }}
{{- $selector := include "fleet.selector" (initial .) | fromYaml }}
{{- $values := get $root.Values (index . 1) -}}
metadata:
  labels: {{ merge dict $selector $values.podLabels | toJson }}
  annotations: {{ merge (dict "checksum/configuration" (last . | sha256sum)) $values.podAnnotations | toJson }}
spec:
  {{- include "fleet.pod" $root | nindent 2 }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - {topologyKey: {{ . }}, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {{ toJson $selector }}}}
    {{- end }}
  {{- range $key, $value := pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* Fleet exits if NATS does not answer at its start, and Kubernetes would then wait ever longer to try again. */}}
{{- define "fleet.awaitNats" -}}
{{- if not .Values.nats.external.existingSecret }}
- name: await-nats
  {{- include "fleet.container" . | nindent 2 }}
  {{- include "fleet.smallResources" . | nindent 2 }}
  command:
    - bash
    - -c
    - |
      until timeout 2 bash -c ': </dev/tcp/{{ include "fleet.name" . }}-nats/4222' 2>/dev/null; do echo "No NATS server is ready."; sleep 2; done
{{- end }}
{{- end }}

{{/* The folders of a server or worker, as two lists. They take the root and the component's name. */}}
{{- define "fleet.volumes" -}}
{{- $root := first . -}}
- {name: configuration, configMap: {name: {{ include "fleet.name" $root }}-{{ last . }}}}
- {name: home, emptyDir: {sizeLimit: {{ $root.Values.worker.cacheSize }}}}
- {name: tmp, emptyDir: {sizeLimit: {{ $root.Values.worker.cacheSize }}}}
{{- with $root.Values.nats.external }}
{{- if or .credsKey .caKey }}
- name: nats
  secret:
    secretName: {{ .existingSecret | required "nats.external.credsKey and caKey need nats.external.existingSecret" | quote }}
    items:
      {{- range compact (list .credsKey .caKey) }}
      - {key: {{ quote . }}, path: {{ quote . }}}
      {{- end }}
{{- end }}
{{- end }}
{{- range (get $root.Values (last .)).volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "fleet.volumeMounts" -}}
{{- $root := first . -}}
- {name: configuration, mountPath: /etc/fleet/configuration, readOnly: true}
- {name: home, mountPath: /var/lib/fleet}
- {name: tmp, mountPath: /tmp}
{{- if or $root.Values.nats.external.credsKey $root.Values.nats.external.caKey }}
- {name: nats, mountPath: /etc/fleet/nats, readOnly: true}
{{- end }}
{{- range (get $root.Values (last .)).volumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* A short-lived pod may run wherever a server may. */}}
{{- define "fleet.besideServers" -}}
nodeSelector: {{ toJson .Values.server.nodeSelector }}
tolerations: {{ toJson .Values.server.tolerations }}
{{- end }}
