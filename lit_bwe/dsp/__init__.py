"""Signal processing that models and channels are built from."""
