"""The admin port: probes, status, metrics and the console."""
