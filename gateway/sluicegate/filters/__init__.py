"""Content filters: the plugin interface, MIME selection, the chain and the built-in types. No I/O."""
