"""The Kubernetes operator: compiles endpoints, reports their status and injects their sidecars."""
