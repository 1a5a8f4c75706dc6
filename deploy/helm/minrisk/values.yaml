# With these values: one replica on SQLite, with TLS and an admin token that the chart generates.

image:
  # No image is published. Build the Dockerfile, and push it where the cluster can pull it.
  repository: minrisk
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

postgresql:
  # A Secret with the registry URL. Setting it replaces SQLite and runs training in separate pods.
  # Its other keys are mounted in /etc/minrisk/postgresql, such as a ca.crt for sslrootcert.
  existingSecret: ""
  key: url

sqlite:
  # A PersistentVolumeClaim. Empty for a new one, which persists after an uninstall.
  existingClaim: ""
  size: 10Gi
  # Empty for the cluster's default. SQLite needs a block device, not a network file system.
  storageClass: ""

adminToken:
  # A Secret with the key `token`, of 16 characters or more. Empty to generate one.
  existingSecret: ""

tls:
  # A Secret with tls.crt and tls.key, as from cert-manager. Empty to generate one, with its ca.crt.
  existingSecret: ""
  # DNS names for the generated certificate, besides the Services' and localhost.
  extraNames: []
  # A Secret with ca.crt. If set, every client must present a certificate signed by that CA.
  clientCaSecret: ""

# The pods that serve calls. On SQLite the single pod also trains.
serve:
  replicas: 1
  # Enabling it in an upgrade scales down to one pod until the autoscaler first runs.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    # The target utilization, as a percentage of the CPU request.
    cpuPercent: 70
  # The maximum number of pods that a node drain may evict at once.
  maxUnavailable: 1
  # Seconds that a terminating pod serves while its endpoints are removed. Unused on SQLite.
  shutdownDelay: 5
  # Seconds allowed for in-flight calls to finish after shutdownDelay.
  shutdownGrace: 20
  # The CPU limit sets the number of threads.
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {cpu: 2, memory: 4Gi}
  # Other settings of the server, such as MINRISK_IDLE_MODEL_MEMORY: "1024".
  env: {}
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# The pods that run jobs, with PostgreSQL only. A job holds its whole table in memory.
train:
  replicas: 1
  resources:
    requests: {cpu: 1, memory: 2Gi}
    limits: {cpu: 4, memory: 8Gi}
  env: {}
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# "[::]" on a cluster whose pods have IPv6 addresses.
listenHost: 0.0.0.0

http:
  # JSON over HTTPS on port 8443, with the same certificate and tokens as gRPC.
  enabled: false

service:
  type: ClusterIP
  annotations: {}

networkPolicy:
  enabled: true
  # The sources allowed to call the API. By default, the pods of this namespace.
  clients:
    - podSelector: {}
  # The sources allowed to scrape the metrics, which require no token.
  scrapers:
    - podSelector: {}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # The only egress rule besides DNS. Add `to` to restrict it. On SQLite all egress is denied.
  postgresql:
    ports:
      - port: 5432

monitoring:
  # A ServiceMonitor and a PrometheusRule. They need the Prometheus Operator.
  enabled: false
  # The labels that your Prometheus selects them by.
  labels: {}
