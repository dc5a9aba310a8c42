"""The step contract, the inference loop, the model and its saved format."""
