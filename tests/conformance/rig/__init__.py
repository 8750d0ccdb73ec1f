"""What the conformance tests are written in: one client interface, and an adapter for each way into the gateway."""
