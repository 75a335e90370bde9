"""Types of the extension module, one file for each file of cpp/bindings."""
