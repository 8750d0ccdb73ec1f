FIELDS: tuple[str, ...] = ("listeners.protocol=HTTP",)
