FROM python:3.12.8-slim-bookworm

RUN useradd --create-home --uid 50000 airflow \
    && install --directory --owner airflow /var/lib/drift /var/lib/drift/airflow /var/lib/drift/examples
WORKDIR /opt/drift
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY drift_lib drift_lib
RUN pip install --no-cache-dir --constraint constraints.txt ".[demo,postgres]"
COPY dags dags
COPY deploy deploy

USER airflow
WORKDIR /var/lib/drift
