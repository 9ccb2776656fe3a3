"""The engine that makes its passes in Spark's executors, with only the calls that Spark Connect has too."""
