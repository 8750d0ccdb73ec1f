"""The test rig: real programs, a real gateway process, and clients that speak on the wire."""
