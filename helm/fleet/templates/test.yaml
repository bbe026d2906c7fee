apiVersion: v1
kind: Pod
metadata:
  {{- include "fleet.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "fleet.pod" . | nindent 2 }}
  {{- include "fleet.besideServers" . | nindent 2 }}
  serviceAccountName: {{ include "fleet.name" . }}-worker
  restartPolicy: Never
  containers:
    - name: test
      {{- include "fleet.container" . | nindent 6 }}
      {{- include "fleet.smallResources" . | nindent 6 }}
      {{- include "fleet.wholeSecrets" (list .Values.model.existingSecret) | nindent 6 }}
      env:
        - {name: FLEET_URL, value: {{ include "fleet.url" . }}}
        {{- include "fleet.adminToken" . | nindent 8 }}
        {{- include "fleet.pricesVariable" . | indent 8 }}
        {{- include "fleet.forgeTokens" . | indent 8 }}
        {{- range .Values.worker.env }}
        - {{ toJson . }}
        {{- end }}
      command:
        - bash
        - -euc
        - |
          fail() { echo "FAILED: $1"; exit 1; }
          fleet budget || fail "no server answers through the Service"
          fleet workers
          fleet workers --json | grep --quiet '"slots"' || fail "no worker has joined"
          # It spends nothing. Its other checks are for a machine with Docker.
          checks=$(fleet doctor | grep --extended-regexp '^[a-zA-Z]+ +(key|model) ')
          echo "$checks"
          [[ $checks != *FAIL* ]] || fail "the workers cannot call the model"
          {{- if .Values.reviews.repositories }}
          [[ ${GITHUB_TOKEN:-}${GITHUB_APP_PRIVATE_KEY:-}${GITLAB_TOKEN:-}${GITEA_TOKEN:-} ]] ||
            fail "the Secret that forge.existingSecret names is missing, or has no token"
          {{- end }}
      volumeMounts:
        {{- include "fleet.volumeMounts" (list . "worker") | nindent 8 }}
  volumes:
    {{- include "fleet.volumes" (list . "worker") | nindent 4 }}
