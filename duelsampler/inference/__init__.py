"""A density in, draws and diagnostics out."""
