{{/* The prefix of every resource name, truncated to fit the longest suffix, "-admin-token". */}}
{{- define "minrisk.name" -}}
{{- contains "minrisk" .Release.Name | ternary .Release.Name (print .Release.Name "-minrisk") | trunc 51 | trimSuffix "-" -}}
{{- end }}

{{- define "minrisk.selector" -}}
app.kubernetes.io/name: minrisk
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "minrisk.serveSelector" -}}
{{ include "minrisk.selector" . }}
app.kubernetes.io/component: serve
{{- end }}

{{/* Takes (list ROOT SUFFIX). The labels are last, so that the caller can append more. */}}
{{- define "minrisk.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ include "minrisk.name" $root }}{{ last . }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "minrisk.selector" $root | nindent 4 }}
    app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
    app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- define "minrisk.tokenSecret" -}}
{{ .Values.adminToken.existingSecret | default (print (include "minrisk.name" .) "-admin-token") }}
{{- end }}

{{- define "minrisk.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print (include "minrisk.name" .) "-tls") }}
{{- end }}

{{- define "minrisk.claim" -}}
{{ .Values.sqlite.existingClaim | default (print (include "minrisk.name" .) "-data") }}
{{- end }}

{{/* The API ports, in the format of a Service's `ports`. */}}
{{- define "minrisk.servicePorts" -}}
- {name: grpc, port: 50051, targetPort: grpc, appProtocol: tls}
{{- if .Values.http.enabled }}
- {name: https, port: 8443, targetPort: https, appProtocol: https}
{{- end }}
{{- end }}
