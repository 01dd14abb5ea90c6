"""Building the native library. Only this imports Numba, and wheels leave it out."""
