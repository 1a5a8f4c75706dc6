#!/usr/bin/env bash
# Generates the missing secrets of compose.yaml. Requires openssl.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

# Compose preserves each file's mode, and the containers run as other users. The files are therefore
# world-readable, and the directory's mode 700 denies access to other host users.
install -d -m 700 secrets
cd secrets
umask 022

for name in admin_token database_password grafana_password postgres_password; do
  [[ -s $name ]] || openssl rand -hex -out "$name" 24
done
printf '[minrisk]\npassword=%s\n' "$(<database_password)" >pg_service.conf

if [[ ! -s tls.crt ]]; then
  # The certificate is self-signed, so clients use it as their CA.
  openssl req -x509 -newkey rsa:2048 -nodes -days 825 -keyout tls.key -out tls.crt \
    -config <(printf '%s\n' '[req]' prompt=no distinguished_name=name x509_extensions=extensions \
      '[name]' CN=minrisk '[extensions]' subjectAltName=DNS:serve,DNS:localhost,IP:127.0.0.1)
  chmod 644 tls.key
fi

cat <<EOF
Start it with \`docker compose up --detach --wait\`, then:

  export MINRISK_CA=$(printf %q "$PWD/tls.crt")
  export MINRISK_TOKEN=\$(cat $(printf %q "$PWD/admin_token"))
  minrisk model list

Grafana is at http://127.0.0.1:3000. The user is admin; the password is in secrets/grafana_password.
EOF
