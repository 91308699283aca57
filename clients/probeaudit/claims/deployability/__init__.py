"""DEPLOYABILITY: whether a decoded label, put into the prompt as a hint, helps the model."""
