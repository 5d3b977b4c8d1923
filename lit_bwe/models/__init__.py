"""Plain torch modules from 8 kHz to 16 kHz."""
