"""Traffic under random faults, and a verdict on what arrived.

`traffic` says what is sent and what the policies make of it, `mqtt_clients` and `stomp_clients` send and record it,
`site` is what breaks, `trial` runs them together and `judge` reads the record. A seed fixes the faults and each
sender's messages; how they interleave is up to the machine.
"""
