apiVersion: 1
providers:
  - name: minrisk
    type: file
    options: {path: /etc/grafana/dashboards}
