"""The scikit-learn estimators: they validate, call the core and expose its results."""
