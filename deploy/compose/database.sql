-- Runs once, on an empty volume. minrisk owns its database, and is not a superuser.
\set password `cat /run/secrets/database_password`
CREATE ROLE minrisk LOGIN PASSWORD :'password';
CREATE DATABASE minrisk OWNER minrisk;
