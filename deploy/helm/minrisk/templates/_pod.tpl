{{/*
A pod's template. Takes a dict of:
  root             the chart's context
  component        "serve" or "train", which is also the key of its values
  args             the server's flags
  ports            container ports besides the metrics
  secrets          {DIRECTORY: SECRET}, each mounted whole at /etc/minrisk/DIRECTORY to get updates
  shutdownSeconds  the server's maximum shutdown time
*/}}
{{- define "minrisk.pod" -}}
{{- $values := .root.Values }}
{{- $own := get $values .component }}
{{- $postgresql := $values.postgresql.existingSecret }}
{{- $secrets := deepCopy .secrets }}
{{- if $postgresql }}{{ $_ := set $secrets "postgresql" $postgresql }}{{ end }}
{{- $labels := include "minrisk.selector" .root | fromYaml | merge (dict "app.kubernetes.io/component" .component) -}}
metadata:
  labels: {{- merge (deepCopy $labels) $own.podLabels | toYaml | nindent 4 }}
  {{- with $own.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  # A Service named minrisk would otherwise add MINRISK_* variables, which are the server's flags.
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ add .shutdownSeconds 10 }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    # Secret files are owned by root, so the server reads them through this group.
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := pick $own "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- toYaml $labels | nindent 10 }}
    {{- end }}
  containers:
    - name: minrisk
      image: {{ print $values.image.repository ":" ($values.image.tag | default .root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args:
        {{- toYaml .args | nindent 8 }}
        - --metrics-listen={{ $values.listenHost }}:9464
      env:
        {{- if $postgresql }}
        - name: MINRISK_REGISTRY
          valueFrom:
            secretKeyRef: {name: {{ quote $postgresql }}, key: {{ quote $values.postgresql.key }}}
        # Read at each new connection, if the URL names a service.
        - name: PGSERVICEFILE
          value: /etc/minrisk/postgresql/pg_service.conf
        {{- else }}
        - name: MINRISK_REGISTRY
          value: sqlite:/var/lib/minrisk/minrisk.db
        {{- end }}
        {{- range $name, $value := $own.env }}
        {{- if has $name (list "MINRISK_INSECURE" "MINRISK_REGISTRY") }}
        {{- fail (printf "%s.env may not set %s. The chart always has TLS and tokens, and takes a registry's URL from postgresql.existingSecret." $.component $name) }}
        {{- end }}
        - name: {{ quote $name }}
          value: {{ kindIs "string" $value | ternary $value (int64 $value) | quote }}
        {{- end }}
      ports: {{- append .ports (dict "name" "metrics" "containerPort" 9464) | toYaml | nindent 8 }}
      startupProbe:
        httpGet: {path: /healthz, port: metrics}
        periodSeconds: 2
        failureThreshold: 300
      readinessProbe:
        httpGet: {path: /readyz, port: metrics}
        periodSeconds: 2
        timeoutSeconds: 2
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
        timeoutSeconds: 5
        failureThreshold: 6
      resources: {{- toYaml $own.resources | nindent 8 }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        {{- if not $postgresql }}
        - {name: data, mountPath: /var/lib/minrisk}
        # SQLite spills large transactions here.
        - {name: tmp, mountPath: /tmp}
        {{- end }}
        {{- range $directory, $_ := $secrets }}
        - {name: {{ $directory }}, mountPath: /etc/minrisk/{{ $directory }}, readOnly: true}
        {{- end }}
  volumes:
    {{- if not $postgresql }}
    - name: data
      persistentVolumeClaim: {claimName: {{ include "minrisk.claim" .root | quote }}}
    - name: tmp
      emptyDir: {}
    {{- end }}
    {{- range $directory, $secret := $secrets }}
    - name: {{ $directory }}
      secret: {secretName: {{ quote $secret }}, defaultMode: 288}  # 0440
    {{- end }}
{{- end }}
