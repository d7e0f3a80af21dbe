"""The child process in which TensorFlow runs, and its cache. It knows no model."""
