"""The read-only console on the admin port: one static page, and the JSON that it polls."""
