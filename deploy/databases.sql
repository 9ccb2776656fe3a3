-- Run by psql when the cluster is first made. Airflow and the warehouse each get a database and an owner.
\getenv airflow_password AIRFLOW_DB_PASSWORD
\getenv drift_password DRIFT_DB_PASSWORD
CREATE ROLE airflow LOGIN PASSWORD :'airflow_password';
CREATE ROLE drift LOGIN PASSWORD :'drift_password';
CREATE DATABASE airflow OWNER airflow;
CREATE DATABASE drift OWNER drift;
REVOKE CONNECT ON DATABASE airflow, drift FROM PUBLIC;
