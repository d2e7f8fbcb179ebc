"""Rules, calibration, selection and metrics: pure functions on arrays."""
