{{- if .Values.monitoring.enabled }}
{{- /* Each release has its own Prometheus job, so that its rules select only its pods. */}}
{{- $job := print .Release.Namespace "/" (include "minrisk.name" .) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "minrisk.metadata" (list . "") }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "minrisk.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      interval: 15s
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ quote $job }}
        - action: replace
          targetLabel: component
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "minrisk.metadata" (list . "") }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "alerts.yml" | replace `job="minrisk"` (printf "job=%q" $job) | nindent 2 }}
{{- end }}
