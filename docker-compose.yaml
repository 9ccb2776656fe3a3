# PostgreSQL, Airflow and a mail catcher, with the example monitors. See docs/deployment.md.
#
#   make .env && docker compose up --build --wait
#
# Airflow is then at http://127.0.0.1:8080 and the mail at http://127.0.0.1:8025.
name: drift-playbook

x-environment: &environment
  AIRFLOW_HOME: /var/lib/drift/airflow
  AIRFLOW__CORE__DAGS_FOLDER: /opt/drift/dags
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "true"
  AIRFLOW__CORE__EXECUTOR: LocalExecutor
  AIRFLOW__CORE__PARALLELISM: "4"
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin # a name and a role
  AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /var/lib/drift/airflow/passwords.json
  AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run make .env}
  AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
  AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run make .env}
  AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run make .env}
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: &metadata postgresql+psycopg://airflow:${AIRFLOW_DB_PASSWORD:?run make .env}@postgres:5432/airflow
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_ASYNC: *metadata # psycopg serves both, where the default needs asyncpg
  DRIFT_WAREHOUSE_URL: postgresql+psycopg://drift:${DRIFT_DB_PASSWORD:?run make .env}@postgres:5432/drift
  DRIFT_MONITORS_DIR: /var/lib/drift/examples/monitors
  DRIFT_BASE_URL: http://127.0.0.1:8080/drift
  MAIL_URL: mailto://mail:1025?from=drift@example.com&to=on-call@example.com
  OTEL_SDK_DISABLED: "true"

x-airflow: &airflow
  build: {context: ., dockerfile: deploy/Dockerfile}
  environment: *environment
  init: true
  volumes:
    - airflow:/var/lib/drift/airflow
    - examples:/var/lib/drift/examples

x-service: &service
  <<: *airflow
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}

x-check: &check {interval: 30s, timeout: 30s, retries: 5, start_period: 90s}

services:
  postgres:
    image: postgres:17.5-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make .env}
      AIRFLOW_DB_PASSWORD: ${AIRFLOW_DB_PASSWORD:?run make .env}
      DRIFT_DB_PASSWORD: ${DRIFT_DB_PASSWORD:?run make .env}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      # Over TCP, which stays closed until the databases have been made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, drift]
      interval: 5s
      retries: 20

  mail:
    image: axllent/mailpit:v1.27.0
    restart: unless-stopped
    environment:
      MP_DATABASE: /data/mail.db
      MP_DISABLE_VERSION_CHECK: "true"
    ports: ["127.0.0.1:8025:8025"]
    volumes: ["mail:/data"]
    healthcheck:
      test: [CMD, /mailpit, readyz]
      interval: 5s
      retries: 20

  migrate:
    <<: *airflow
    command: [python, /opt/drift/deploy/prepare.py]
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run make .env}
      EXAMPLES: ${EXAMPLES:-true}
    depends_on:
      postgres: {condition: service_healthy}
      mail: {condition: service_healthy}

  api-server:
    <<: *service
    command: [airflow, api-server]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/api/v2/version')"]

  scheduler:
    <<: *service
    command: [airflow, scheduler, --skip-serve-logs] # the API server reads the logs from the volume
    depends_on:
      api-server: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  dag-processor:
    <<: *service
    command: [airflow, dag-processor]
    healthcheck:
      <<: *check
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

volumes:
  airflow:
  examples:
  mail:
  postgres:
