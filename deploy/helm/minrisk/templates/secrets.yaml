{{- /* Each Secret is generated once. An upgrade preserves its current data, including edits. */}}
{{- $namespace := .Release.Namespace }}

{{- if not .Values.adminToken.existingSecret }}
{{- $existing := lookup "v1" "Secret" $namespace (include "minrisk.tokenSecret" .) }}
apiVersion: v1
kind: Secret
{{ include "minrisk.metadata" (list . "-admin-token") }}
data:
  token: {{ dig "data" "token" (randAlphaNum 43 | b64enc) $existing }}
{{- end }}

{{- if not .Values.tls.existingSecret }}
{{- $name := include "minrisk.name" . }}
{{- $secret := include "minrisk.tlsSecret" . }}
{{- $existing := lookup "v1" "Secret" $namespace $secret }}
{{- $extraNames := sortAlpha .Values.tls.extraNames | join "," }}
{{- if ne $extraNames (dig "metadata" "annotations" "minrisk/extra-names" $extraNames $existing) }}
{{- fail (printf "tls.extraNames differs from the names in the certificate. To make a new one, delete the Secret %s and upgrade again. Clients will then need its new ca.crt." $secret) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
{{ include "minrisk.metadata" (list . "-tls") }}
  annotations:
    minrisk/extra-names: {{ quote $extraNames }}
data:
  {{- if $existing }}
  {{- toYaml $existing.data | nindent 2 }}
  {{- else }}
  {{- $names := append .Values.tls.extraNames "localhost" }}
  {{- range list $name (print $name "-headless") }}
  {{- $names = concat $names (list . (print . "." $namespace) (print . "." $namespace ".svc") (print . "." $namespace ".svc.cluster.local")) }}
  {{- end }}
  {{- $ca := genCA (print $name " CA") 825 }}
  {{- $certificate := genSignedCert $name (list "127.0.0.1") $names 825 $ca }}
  ca.crt: {{ b64enc $ca.Cert }}
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
  {{- end }}
{{- end }}
