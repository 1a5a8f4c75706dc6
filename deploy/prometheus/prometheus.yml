# For deploy/compose.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: minrisk
    static_configs:
      - targets: ["serve:9464"]
        labels: {component: serve}
      - targets: ["train:9464"]
        labels: {component: train}
