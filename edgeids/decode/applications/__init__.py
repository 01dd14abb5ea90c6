"""What packets say above the transport layer, one module for each protocol."""
