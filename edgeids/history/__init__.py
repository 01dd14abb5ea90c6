"""What happened: incidents, devices, the sensor's health and hourly traffic, in one SQLite file."""
