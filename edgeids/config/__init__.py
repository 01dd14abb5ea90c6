"""Settings: what can be set, how it may be spelt, and reading it from a TOML file."""

from edgeids.config.file import load_config
from edgeids.config.settings import AllowRule, CaptureSettings, Config
from edgeids.config.values import Network, parse_network

__all__ = ["AllowRule", "CaptureSettings", "Config", "Network", "load_config", "parse_network"]
