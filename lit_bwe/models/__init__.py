"""Plain torch modules from one sample rate to another, and their checkpoints."""
