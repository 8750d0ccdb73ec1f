"""What the leader does: writes ConfigMaps, tracks gateways, and reports status."""
