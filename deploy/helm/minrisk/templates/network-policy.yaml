{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "minrisk.metadata" (list . "") }}
spec:
  podSelector:
    matchLabels: {{- include "minrisk.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{- toYaml $policy.clients | nindent 8 }}
      ports:
        - port: 50051
        {{- if .Values.http.enabled }}
        - port: 8443
        {{- end }}
    - from: {{- toYaml $policy.scrapers | nindent 8 }}
      ports:
        - port: 9464
  {{- if .Values.postgresql.existingSecret }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - {{ toJson $policy.postgresql }}
  {{- end }}
{{- end }}
