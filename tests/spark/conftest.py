"""One small cluster on the loopback address, whose two executors are processes of their own.

With DRIFT_TEST_CONNECT_PORT, the tests use a Spark Connect server on that port of this machine instead.
"""

import os
import shutil
import sys

import pytest


@pytest.fixture(scope="session")
def spark(tmp_path_factory, unavailable):
    try:
        from pyspark.find_spark_home import _find_spark_home
        from pyspark.sql import SparkSession
    except ImportError:
        unavailable("PySpark is not installed; it comes with the spark extra")
    if not shutil.which("java"):
        unavailable("Java is not installed")
    folder = tmp_path_factory.mktemp("spark")
    # The cluster's workers write under SPARK_HOME, which should not be the installed package.
    for name in ("bin", "jars", "python"):
        (folder / name).symlink_to(os.path.join(_find_spark_home(), name))
    settings = {
        "spark.master": "local-cluster[2,1,600]",
        "spark.executor.memory": "600m",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.task.maxFailures": "1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "tables"),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    if port := os.environ.get("DRIFT_TEST_CONNECT_PORT"):
        settings = {"spark.remote": f"sc://127.0.0.1:{int(port)}"}
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SPARK_REMOTE", raising=False)
        patch.setenv("SPARK_HOME", str(folder))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = SparkSession.builder.config(map=settings).getOrCreate()
        session.conf.set("spark.sql.session.timeZone", "Asia/Kathmandu")  # which must not matter
        yield session
        session.stop()
