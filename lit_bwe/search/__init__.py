"""Optuna studies over `fit`. A supervisor owns the database; long-lived worker processes train the trials."""
