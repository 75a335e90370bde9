"""What the Nyström transformers share: a table under a kernel, and the feature maps on it."""
