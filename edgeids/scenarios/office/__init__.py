"""An office of 300 devices and its servers, over a working week with outages."""
