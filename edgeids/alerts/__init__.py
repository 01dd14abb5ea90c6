"""Incidents to alerts: wording, EVE JSON and delivery."""
