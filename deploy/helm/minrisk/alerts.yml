# Alerts for servers scraped as job="minrisk", with the label component="serve" on those that serve
# calls. Every selector includes the job label, which the chart replaces with the release's job.
#
# A counter's series is created at its first increment, which increase() does not detect. Alerts on
# rare events therefore also match a new series: `x unless x offset ...`.
#
# A failed scrape marks every series of its target stale. Without last_over_time(), an existing
# series would then appear new, or a long `for` timer would reset.
groups:
  - name: minrisk-service
    rules:
      - alert: MinriskNotServing
        expr: |
          max by (job, component) (up{job="minrisk", component="serve"}) == 0
            or absent(up{job="minrisk", component="serve"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No serving replica is up. Look for start_failed in their logs.

      - alert: MinriskReplicaDown
        expr: up{job="minrisk"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Check its log and the network policy."

      - alert: MinriskCallsFailing
        expr: |
          sum by (job) (rate(minrisk_calls_total{job="minrisk", code=~"INTERNAL|UNAVAILABLE|DATA_LOSS|UNKNOWN"}[5m]))
            / sum by (job) (rate(minrisk_calls_total{job="minrisk"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail with a server error. Check the server log."

      - alert: MinriskCallersRefused
        expr: |
          sum by (job) (rate(minrisk_calls_total{job="minrisk", code=~"UNAUTHENTICATED|PERMISSION_DENIED"}[5m]))
            / sum by (job) (rate(minrisk_calls_total{job="minrisk"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls lack a valid token or role. Compare the callers' with `minrisk token list`."

      - alert: MinriskOverloaded
        expr: |
          sum by (job) (rate(minrisk_calls_total{job="minrisk", code="RESOURCE_EXHAUSTED"}[5m]))
            / sum by (job) (rate(minrisk_calls_total{job="minrisk"}[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls are shed, too large, or fail on a full disk."

      - alert: MinriskDecisionsSlow
        expr: |
          histogram_quantile(0.99,
            sum by (job, le) (rate(minrisk_call_seconds_bucket{job="minrisk", method="Decide"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One decision in 100 takes over 100 ms. Check CPU throttling, and the registry if decisions are logged.

      - alert: MinriskCertificateExpiring
        expr: min by (job) (minrisk_certificate_expiry_timestamp_seconds{job="minrisk"}) - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The certificate expires within 14 days, or is unusable. Replace its files; no restart is needed.

  - name: minrisk-registry
    rules:
      - alert: MinriskRegistryDown
        expr: minrisk_registry_up{job="minrisk"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the registry. Writes and logged decisions fail; other decisions continue."

      - alert: MinriskVersionUnusable
        expr: max by (job) (minrisk_unusable_versions{job="minrisk"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: An aliased version cannot be loaded. Find version_unusable in the log, and roll back.

      - alert: MinriskDecisionLogFailing
        expr: |
          sum by (job, model) (
            (minrisk_decision_log_failures_total{job="minrisk"}
              unless last_over_time(minrisk_decision_log_failures_total{job="minrisk"}[1h] offset 10m))
            or increase(minrisk_decision_log_failures_total{job="minrisk"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Decisions of {{ $labels.model }} failed because they could not be logged. Check the registry and its disk.

      - alert: MinriskJobFailed
        expr: |
          sum by (job) (
            (minrisk_jobs_total{job="minrisk", state="failed"}
              unless last_over_time(minrisk_jobs_total{job="minrisk", state="failed"}[1h] offset 30m))
            or increase(minrisk_jobs_total{job="minrisk", state="failed"}[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: A job failed. See `minrisk job list`.

      - alert: MinriskJobsStalled
        expr: |
          max by (job) (last_over_time(minrisk_unfinished_jobs{job="minrisk"}[5m])) > 0
            unless sum by (job) (
              (minrisk_jobs_total{job="minrisk"}
                unless last_over_time(minrisk_jobs_total{job="minrisk"}[1h] offset 5m))
              or increase(minrisk_jobs_total{job="minrisk"}[5m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Jobs are pending, and none has finished for an hour. Check that a training replica runs.

  # A PSI above 0.25 conventionally means a large shift. No PSI is exported for too few rows.
  - name: minrisk-models
    rules:
      - alert: MinriskScoreDrift
        expr: |
          max by (job, model, version) (last_over_time(minrisk_score_psi{job="minrisk"}[5m])) > 0.25
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The scores of {{ $labels.model }}@{{ $labels.version }} have shifted since training. Evaluate it on recent outcomes.

      - alert: MinriskFeatureDrift
        expr: |
          max by (job, model, version, feature) (last_over_time(minrisk_feature_psi{job="minrisk"}[5m])) > 0.25
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.feature }} of {{ $labels.model }}@{{ $labels.version }} has shifted since training. Check what callers send."
