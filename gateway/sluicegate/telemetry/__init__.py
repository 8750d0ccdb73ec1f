"""Where the log, the access log and OpenTelemetry's records are written."""
