{{- $serve := .Values.serve }}
{{- $shared := not (empty .Values.postgresql.existingSecret) }}
{{- if and (not $shared) (or $serve.autoscaling.enabled (gt (int $serve.replicas) 1)) }}
{{- fail "A SQLite registry serves one replica. For more, or for autoscaling, set postgresql.existingSecret to a Secret that holds a PostgreSQL URL." }}
{{- end }}

{{- $delay := ternary (int $serve.shutdownDelay) 0 $shared }}
{{- $args := list
      (print "--work=" (ternary "serve" "both" $shared))
      (print "--listen=" .Values.listenHost ":50051")
      "--tls-cert=/etc/minrisk/tls/tls.crt"
      "--tls-key=/etc/minrisk/tls/tls.key"
      "--admin-token-file=/etc/minrisk/admin-token/token"
      (print "--shutdown-delay=" $delay)
      (print "--shutdown-grace=" $serve.shutdownGrace) }}
{{- $ports := list (dict "name" "grpc" "containerPort" 50051) }}
{{- $secrets := dict "tls" (include "minrisk.tlsSecret" .) "admin-token" (include "minrisk.tokenSecret" .) }}
{{- with .Values.tls.clientCaSecret }}
{{- $args = append $args "--tls-client-ca=/etc/minrisk/client-ca/ca.crt" }}
{{- $_ := set $secrets "client-ca" . }}
{{- end }}
{{- if .Values.http.enabled }}
{{- $args = append $args (print "--http-listen=" .Values.listenHost ":8443") }}
{{- $ports = append $ports (dict "name" "https" "containerPort" 8443) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "minrisk.metadata" (list . "-serve") }}
spec:
  {{- if not $serve.autoscaling.enabled }}
  replicas: {{ $serve.replicas }}
  {{- end }}
  {{- if $shared }}
  # Clients of the headless Service must resolve a new pod before the last old one stops. gRPC
  # queries DNS at most every 30 s, and the response may be cached for 30 s.
  minReadySeconds: 60
  {{- end }}
  strategy:
    {{- if $shared }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
    {{- else }}
    # The old pod must release the SQLite file first.
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "minrisk.serveSelector" . | nindent 6 }}
  template:
    {{- include "minrisk.pod" (dict "root" . "component" "serve" "args" $args "ports" $ports
          "secrets" $secrets "shutdownSeconds" (add $delay $serve.shutdownGrace)) | nindent 4 }}
{{- if $shared }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "minrisk.metadata" (list . "-serve") }}
spec:
  maxUnavailable: {{ $serve.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "minrisk.serveSelector" . | nindent 6 }}
{{- end }}
{{- if $serve.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "minrisk.metadata" (list . "-serve") }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "minrisk.name" . }}-serve}
  minReplicas: {{ $serve.autoscaling.minReplicas }}
  maxReplicas: {{ $serve.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $serve.autoscaling.cpuPercent }}}
{{- end }}
