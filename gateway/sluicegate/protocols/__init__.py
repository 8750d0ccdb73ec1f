"""The wire protocols. Each is one package behind `driver.Driver`, and only `registry` imports it."""
