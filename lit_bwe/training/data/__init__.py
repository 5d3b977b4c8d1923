"""The DataModule and its parts."""
