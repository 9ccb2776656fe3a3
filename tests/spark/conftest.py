"""One small cluster on the loopback address, whose executor is a process of its own, with two Python workers.

With DRIFT_TEST_CONNECT_PORT, the tests use a Spark Connect server on that port of this machine instead.
"""

import os
import shutil
import sys

import pytest

# With so few rows, Java's time goes into loading and compiling Spark. These options make it do less of that.
JAVA_OPTIONS = " ".join(
    [
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-XX:MetaspaceSize=256m",  # or each growth of the space for classes costs a full collection
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:-BytecodeVerificationRemote",
    ]
)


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
        "spark.master": "local-cluster[1,2,1024]",
        "spark.executor.memory": "1024m",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.task.maxFailures": "1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.codegen.wholeStage": "false",  # Compiling a query takes longer than running it.
        "spark.sql.artifact.isolation.enabled": "false",  # or the executor asks the driver for classes
        "spark.sql.warehouse.dir": str(folder / "tables"),
        "spark.driver.extraJavaOptions": JAVA_OPTIONS,
        "spark.executor.extraJavaOptions": JAVA_OPTIONS,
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
