{{/* What a worker's pod needs to reach a Docker engine. */}}
{{- define "fleet.engineVariables" -}}
{{- if eq .Values.sandbox.engine "sidecar" }}
{{- include "fleet.variables" (dict "DOCKER_HOST" "unix:///run/engine/docker.sock") }}
{{- else if eq .Values.sandbox.engine "remote" }}
{{- include "fleet.variables" (dict
  "DOCKER_HOST" (.Values.sandbox.remote.host | required "a remote engine needs sandbox.remote.host")
  "DOCKER_TLS_VERIFY" "1"
  "DOCKER_CERT_PATH" "/run/engine") }}
{{- end }}
{{- end }}

{{- define "fleet.engineVolumes" -}}
{{- with .Values.sandbox }}
{{- if eq .engine "sidecar" }}
- {name: engine, emptyDir: {}}
- {name: engine-data, emptyDir: {sizeLimit: {{ .sidecar.storageSize }}}}
{{- with .sidecar.pullSecret }}
- {name: engine-login, secret: {secretName: {{ quote . }}, items: [{key: .dockerconfigjson, path: config.json}]}}
{{- end }}
{{- else if eq .engine "remote" }}
- {name: engine, secret: {secretName: {{ .remote.existingSecret | required "a remote engine needs sandbox.remote.existingSecret" | quote }}}}
{{- end }}
{{- end }}
{{- end }}

{{/* Init containers. The engine is one that keeps running, so it is there before the worker and outlasts its drain. */}}
{{- define "fleet.engineContainers" -}}
{{- $sidecar := .Values.sandbox.sidecar }}
{{- if eq .Values.sandbox.engine "sidecar" }}
- name: engine
  image: {{ quote $sidecar.image }}
  restartPolicy: Always
  # Sandboxes have no network, so the engine makes none.
  args:
    - dockerd
    - --host=unix:///run/engine/docker.sock
    - --group={{ .Values.runAsUser | required "a sidecar engine needs runAsUser" | int }}
    - --bridge=none
    - --iptables=false
    - --ip6tables=false
    {{- range $sidecar.args }}
    - {{ quote . }}
    {{- end }}
  env:
    {{- include "fleet.engineVariables" . | trim | nindent 4 }}
  securityContext: {privileged: true, runAsNonRoot: false, runAsUser: 0, runAsGroup: 0, seccompProfile: {type: Unconfined}}
  startupProbe: {exec: {command: [docker, version]}, periodSeconds: 2, timeoutSeconds: 10, failureThreshold: 60}
  resources: {{ toJson $sidecar.resources }}
  volumeMounts:
    - {name: engine, mountPath: /run/engine}
    - {name: engine-data, mountPath: /var/lib/docker}
- name: pull-sandbox-image
  image: {{ quote $sidecar.image }}
  command: [docker, --config, /etc/engine-login, pull, {{ quote .Values.sandbox.image }}]
  env:
    {{- include "fleet.engineVariables" . | trim | nindent 4 }}
  terminationMessagePolicy: FallbackToLogsOnError
  {{- include "fleet.confined" . | nindent 2 }}
  {{- include "fleet.smallResources" . | nindent 2 }}
  volumeMounts:
    - {name: engine, mountPath: /run/engine}
    {{- if $sidecar.pullSecret }}
    - {name: engine-login, mountPath: /etc/engine-login, readOnly: true}
    {{- end }}
{{- end }}
{{- end }}
