{{- if not (or .Values.postgresql.existingSecret .Values.sqlite.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "minrisk.metadata" (list . "-data") }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.sqlite.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.sqlite.size }}}
{{- end }}
