"""JSON Web Tokens and the keys that verify them. Loaded only by an endpoint that lists an issuer."""
