"""Sending a sweep's scores to MLflow, Weights & Biases or TensorBoard. Tune's callbacks are in `distributed/`."""
