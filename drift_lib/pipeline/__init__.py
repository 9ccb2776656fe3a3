"""The steps that the command, the library and the DAG share."""
