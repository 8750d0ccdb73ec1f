"""Questions about a configuration, put to the engine that enforces it: check, explain, test and diff. No I/O."""
