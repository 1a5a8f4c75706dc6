# minrisk on PostgreSQL, with Prometheus and Grafana. Run ./setup.sh once, then `docker compose up`.
name: minrisk

x-hardened: &hardened
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-minrisk: &minrisk
  <<: *hardened
  build: ../..
  read_only: true
  stop_grace_period: 15s
  environment:
    # The password is in the service file.
    MINRISK_REGISTRY: postgresql://minrisk@postgres/minrisk?service=minrisk
    PGSERVICEFILE: /run/secrets/pg_service.conf
  networks: [default, database]
  depends_on:
    postgres: {condition: service_healthy}

services:
  postgres:
    <<: *hardened
    image: postgres:15-bookworm
    user: postgres
    environment:
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    secrets: [postgres_password, database_password]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./database.sql:/docker-entrypoint-initdb.d/database.sql:ro
    networks: [database]
    healthcheck:
      # Uses TCP, on which the server does not listen until the database is initialized.
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 2s
      start_period: 1m

  serve:
    <<: *minrisk
    command:
      - --work=serve
      - --tls-cert=/run/secrets/tls.crt
      - --tls-key=/run/secrets/tls.key
      - --admin-token-file=/run/secrets/admin_token
    secrets: [pg_service.conf, tls.crt, tls.key, admin_token]
    ports: ["127.0.0.1:50051:50051"]

  train:
    <<: *minrisk
    command: [--work=train]
    secrets: [pg_service.conf]

  prometheus:
    <<: *hardened
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    volumes:
      - prometheus:/prometheus
      - ../prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro

  grafana:
    <<: *hardened
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/minrisk.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    secrets: [grafana_password]
    volumes:
      - grafana:/var/lib/grafana
      - ../grafana/data-source.yml:/etc/grafana/provisioning/datasources/minrisk.yml:ro
      - ../grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/minrisk.yml:ro
      - ../grafana/minrisk.json:/etc/grafana/dashboards/minrisk.json:ro
    ports: ["127.0.0.1:3000:3000"]

networks:
  database: {internal: true}

volumes:
  postgres:
  prometheus:
  grafana:

secrets:
  admin_token: {file: secrets/admin_token}
  database_password: {file: secrets/database_password}
  grafana_password: {file: secrets/grafana_password}
  pg_service.conf: {file: secrets/pg_service.conf}
  postgres_password: {file: secrets/postgres_password}
  tls.crt: {file: secrets/tls.crt}
  tls.key: {file: secrets/tls.key}
