"""Optuna studies over `fit`. One process talks to the database, and long-lived workers train the trials."""
