"""Features to incidents: the model, its kernels, allow rules and the incident table."""
