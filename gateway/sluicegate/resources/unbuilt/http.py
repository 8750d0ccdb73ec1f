FIELDS: tuple[str, ...] = ()
