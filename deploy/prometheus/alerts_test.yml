# promtool test rules alerts_test.yml.
rule_files: [alerts.yml]

tests:
  - name: one serving replica down is a warning, and all down is an outage even if a training replica is up
    interval: 1m
    input_series:
      - {series: 'up{job="minrisk", component="serve", instance="a"}', values: 0x20}
      - {series: 'up{job="minrisk", component="serve", instance="b"}', values: 1x9 0x10}
      - {series: 'up{job="minrisk", component="train", instance="c"}', values: 1x20}
    alert_rule_test:
      - {alertname: MinriskReplicaDown, eval_time: 4m}
      - alertname: MinriskReplicaDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: minrisk, component: serve, instance: a, severity: warning}
            exp_annotations: {summary: a cannot be scraped. Check its log and the network policy.}
      - {alertname: MinriskNotServing, eval_time: 11m}
      - alertname: MinriskNotServing
        eval_time: 12m
        exp_alerts: &not_serving
          - exp_labels: {job: minrisk, component: serve, severity: critical}
            exp_annotations: {summary: No serving replica is up. Look for start_failed in their logs.}

  - name: having no serving replica to scrape is an outage
    alert_rule_test:
      - {alertname: MinriskNotServing, eval_time: 2m, exp_alerts: *not_serving}

  - name: client errors and a low server error rate raise no alert
    interval: 1m
    input_series:
      - {series: 'minrisk_calls_total{job="minrisk", code="OK"}', values: 0+500x20}
      - {series: 'minrisk_calls_total{job="minrisk", code="INVALID_ARGUMENT"}', values: 0+442x20}
      - {series: 'minrisk_calls_total{job="minrisk", code="UNAVAILABLE"}', values: 0+9x20}
      - {series: 'minrisk_calls_total{job="minrisk", code="UNAUTHENTICATED"}', values: 0+40x20}
      - {series: 'minrisk_calls_total{job="minrisk", code="RESOURCE_EXHAUSTED"}', values: 0+9x20}
    alert_rule_test:
      - {alertname: MinriskCallsFailing, eval_time: 20m}
      - {alertname: MinriskCallersRefused, eval_time: 20m}
      - {alertname: MinriskOverloaded, eval_time: 20m}

  - name: each kind of failed call raises its own alert
    interval: 1m
    input_series:
      - {series: 'minrisk_calls_total{job="minrisk", code="OK"}', values: 0+89x20}
      - {series: 'minrisk_calls_total{job="minrisk", code="UNAVAILABLE"}', values: 0+1x20}
      - {series: 'minrisk_calls_total{job="minrisk", code="DATA_LOSS"}', values: 0+1x20}
      - {series: 'minrisk_calls_total{job="minrisk", code="UNAUTHENTICATED"}', values: 0+6x20}
      - {series: 'minrisk_calls_total{job="minrisk", code="RESOURCE_EXHAUSTED"}', values: 0+3x20}
    alert_rule_test:
      - alertname: MinriskCallsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: minrisk, severity: critical}
            exp_annotations: {summary: 2% of calls fail with a server error. Check the server log.}
      - alertname: MinriskCallersRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: minrisk, severity: warning}
            exp_annotations: {summary: 6% of calls lack a valid token or role. Compare the callers' with `minrisk token list`.}
      - alertname: MinriskOverloaded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: minrisk, severity: warning}
            exp_annotations: {summary: "3% of calls are shed, too large, or fail on a full disk."}

  - name: slow single decisions raise an alert, and slow batches do not
    interval: 1m
    input_series:
      - {series: 'minrisk_call_seconds_bucket{job="minrisk", method="Decide", le="0.1"}', values: 0+100x19 2000+95x20}
      - {series: 'minrisk_call_seconds_bucket{job="minrisk", method="Decide", le="0.25"}', values: 0+100x40}
      - {series: 'minrisk_call_seconds_bucket{job="minrisk", method="Decide", le="+Inf"}', values: 0+100x40}
      - {series: 'minrisk_call_seconds_bucket{job="minrisk", method="DecideBatch", le="+Inf"}', values: 0+100x40}
    alert_rule_test:
      - {alertname: MinriskDecisionsSlow, eval_time: 20m}
      - alertname: MinriskDecisionsSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: minrisk, severity: warning}
            exp_annotations:
              summary: One decision in 100 takes over 100 ms. Check CPU throttling, and the registry if decisions are logged.

  - name: a certificate that expires in 14 days and 20 minutes is reported half an hour later
    interval: 1m
    input_series:
      - {series: 'minrisk_certificate_expiry_timestamp_seconds{job="minrisk"}', values: 1210800x40}
    alert_rule_test:
      - {alertname: MinriskCertificateExpiring, eval_time: 30m}
      - alertname: MinriskCertificateExpiring
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: minrisk, severity: warning}
            exp_annotations:
              summary: The certificate expires within 14 days, or is unusable. Replace its files; no restart is needed.

  - name: an unreachable registry and an unusable version are reported if they persist
    interval: 1m
    input_series:
      - {series: 'minrisk_registry_up{job="minrisk", instance="a"}', values: 1 0 1 0 0 0}
      - {series: 'minrisk_unusable_versions{job="minrisk", instance="a"}', values: 0 0 0 1 1 1}
    alert_rule_test:
      - {alertname: MinriskRegistryDown, eval_time: 4m}
      - {alertname: MinriskVersionUnusable, eval_time: 4m}
      - alertname: MinriskRegistryDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: minrisk, instance: a, severity: critical}
            exp_annotations:
              summary: a cannot reach the registry. Writes and logged decisions fail; other decisions continue.
      - alertname: MinriskVersionUnusable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: minrisk, severity: critical}
            exp_annotations:
              summary: An aliased version cannot be loaded. Find version_unusable in the log, and roll back.

  - name: the very first failure is reported, the alert clears, and the next failure is reported
    interval: 1m
    input_series:
      - {series: 'minrisk_decision_log_failures_total{job="minrisk", model="credit"}', values: _x5 1x44 2x5}
      - {series: 'minrisk_jobs_total{job="minrisk", state="failed"}', values: _x5 1x44 2x5}
      - {series: 'minrisk_jobs_total{job="minrisk", state="succeeded"}', values: 0+1x55}
    alert_rule_test:
      - alertname: MinriskDecisionLogFailing
        eval_time: 7m
        exp_alerts: &log_failing
          - exp_labels: {job: minrisk, model: credit, severity: critical}
            exp_annotations:
              summary: Decisions of credit failed because they could not be logged. Check the registry and its disk.
      - {alertname: MinriskDecisionLogFailing, eval_time: 45m}
      - {alertname: MinriskDecisionLogFailing, eval_time: 51m, exp_alerts: *log_failing}
      - alertname: MinriskJobFailed
        eval_time: 7m
        exp_alerts: &job_failed
          - exp_labels: {job: minrisk, severity: info}
            exp_annotations: {summary: A job failed. See `minrisk job list`.}
      - {alertname: MinriskJobFailed, eval_time: 45m}
      - {alertname: MinriskJobFailed, eval_time: 51m, exp_alerts: *job_failed}

  - name: a failed scrape does not report an old failure again
    interval: 1m
    input_series:
      - {series: 'minrisk_decision_log_failures_total{job="minrisk", model="credit"}', values: 1x49 stale 1x40}
      - {series: 'minrisk_jobs_total{job="minrisk", state="failed"}', values: 1x49 stale 1x40}
    alert_rule_test:
      - {alertname: MinriskDecisionLogFailing, eval_time: 60m}
      - {alertname: MinriskJobFailed, eval_time: 80m}

  - name: a long queue is stalled only when no job finishes, and a failed scrape does not hide that
    interval: 1m
    input_series:
      - {series: 'minrisk_unfinished_jobs{job="minrisk", instance="a"}', values: 3x99 stale 3x49}
      - {series: 'minrisk_jobs_total{job="minrisk", instance="c", state="succeeded"}', values: _x30 1x39 2x29 stale 2x49}
    alert_rule_test:
      - {alertname: MinriskJobsStalled, eval_time: 65m}
      - {alertname: MinriskJobsStalled, eval_time: 125m}
      - alertname: MinriskJobsStalled
        eval_time: 140m
        exp_alerts:
          - exp_labels: {job: minrisk, severity: warning}
            exp_annotations:
              summary: Jobs are pending, and none has finished for an hour. Check that a training replica runs.

  - name: drift is reported when it is large and persistent, across a failed scrape
    interval: 1m
    input_series:
      - {series: 'minrisk_score_psi{job="minrisk", instance="a", model="credit", version="2"}', values: 0.3x29 stale 0.3x29}
      - {series: 'minrisk_feature_psi{job="minrisk", instance="a", model="credit", version="2", feature="income"}', values: 0.3x29 stale 0.3x29}
      - {series: 'minrisk_feature_psi{job="minrisk", instance="a", model="credit", version="2", feature="amount"}', values: 0.2x60}
    alert_rule_test:
      - {alertname: MinriskScoreDrift, eval_time: 59m}
      - {alertname: MinriskFeatureDrift, eval_time: 59m}
      - alertname: MinriskScoreDrift
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: minrisk, model: credit, version: "2", severity: warning}
            exp_annotations:
              summary: The scores of credit@2 have shifted since training. Evaluate it on recent outcomes.
      - alertname: MinriskFeatureDrift
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: minrisk, model: credit, version: "2", feature: income, severity: warning}
            exp_annotations:
              summary: income of credit@2 has shifted since training. Check what callers send.
