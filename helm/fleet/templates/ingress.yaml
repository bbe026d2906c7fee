{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := .host | required "an Ingress needs ingress.host" | quote }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "fleet.metadata" (list $ "server") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls:
    - {hosts: [{{ $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          {{- range .paths }}
          - path: {{ quote . }}
            pathType: Prefix
            backend:
              service: {name: {{ include "fleet.name" $ }}-server, port: {name: http}}
          {{- end }}
{{- end }}
{{- end }}
