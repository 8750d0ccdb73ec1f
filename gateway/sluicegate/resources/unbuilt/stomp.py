FIELDS: tuple[str, ...] = ("broker.stomp", "deadLetter.queue", "listeners.protocol=STOMP", "queue")
