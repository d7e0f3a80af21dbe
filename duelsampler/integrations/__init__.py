"""Back ends that keep the log in an Optuna study or an Ax experiment."""
