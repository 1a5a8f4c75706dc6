apiVersion: v1
kind: Service
{{ include "minrisk.metadata" (list . "") }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "minrisk.serveSelector" . | nindent 4 }}
  ports: {{- include "minrisk.servicePorts" . | nindent 4 }}
---
# One address per ready pod, for clients that balance their own calls.
apiVersion: v1
kind: Service
{{ include "minrisk.metadata" (list . "-headless") }}
spec:
  clusterIP: None
  selector: {{- include "minrisk.serveSelector" . | nindent 4 }}
  ports: {{- include "minrisk.servicePorts" . | nindent 4 }}
---
# A separate Service, so that a load balancer never exposes the unauthenticated metrics port.
apiVersion: v1
kind: Service
{{ include "minrisk.metadata" (list . "-metrics") }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "minrisk.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics, appProtocol: http}
