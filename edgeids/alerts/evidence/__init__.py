"""The packets that led to an alert, kept only when the operator asks for them."""
