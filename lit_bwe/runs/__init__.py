"""What a run folder, an evaluation and a study hold. They are written and read here alone."""
