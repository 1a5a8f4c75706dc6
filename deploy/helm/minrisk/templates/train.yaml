{{- /* These pods serve no calls, so they get neither the certificate nor the admin token. */}}
{{- if .Values.postgresql.existingSecret }}
apiVersion: apps/v1
kind: Deployment
{{ include "minrisk.metadata" (list . "-train") }}
spec:
  replicas: {{ .Values.train.replicas }}
  selector:
    matchLabels:
      {{- include "minrisk.selector" . | nindent 6 }}
      app.kubernetes.io/component: train
  template:
    {{- include "minrisk.pod" (dict "root" . "component" "train" "args" (list "--work=train")
          "ports" list "secrets" dict "shutdownSeconds" 20) | nindent 4 }}
{{- end }}
