"""Reads the tables and columns that users hold, for fitting and predicting alike."""
