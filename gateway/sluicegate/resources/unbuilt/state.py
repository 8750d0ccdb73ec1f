FIELDS: tuple[str, ...] = ("disconnectedClientNotification", "notifications", "state")
