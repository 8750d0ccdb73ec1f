"""What releases have stored, and the tests that hold later ones to it."""
