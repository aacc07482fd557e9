"""Events and states for an MQTT broker, and their announcement to Home Assistant."""
