"""LightningModules: each holds a model and says only how it is fitted."""
