{{- if or .Values.budget.teams .Values.budget.repositories }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fleet.metadata" (list . "limits") | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 900
  template:
    metadata:
      labels:
        {{- include "fleet.selector" (list . "limits") | nindent 8 }}
    spec:
      {{- include "fleet.pod" . | nindent 6 }}
      {{- include "fleet.besideServers" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: limits
          {{- include "fleet.container" . | nindent 10 }}
          {{- include "fleet.smallResources" . | nindent 10 }}
          env:
            - {name: FLEET_URL, value: {{ include "fleet.url" . }}}
            {{- include "fleet.adminToken" . | nindent 12 }}
          command:
            - bash
            - -euc
            - |
              until fleet budget >/dev/null; do sleep 2; done
              for change in "$@"; do
                read -ra words <<<"$change"
                fleet budget "${words[@]}" >/dev/null
              done
              fleet budget
            - limits
          {{- /* Sets come first, so that a scope whose period changes is never without a limit. */}}
          args:
            {{- range $verb := list "set" "unset" }}
            {{- range $kind, $scopes := dict "team" $.Values.budget.teams "repository" $.Values.budget.repositories }}
            {{- range $name, $limits := $scopes }}
            {{- range $period := list "day" "month" "forever" }}
            {{- if eq (hasKey $limits $period) (eq $verb "set") }}
            - {{ printf "%s %s:%s --period %s %s" $verb $kind $name $period (ternary (toJson (get $limits $period)) "" (eq $verb "set")) | trim | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- end }}
{{- end }}
