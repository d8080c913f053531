"""Training and prediction on Lightning. Nothing else in maatml imports torch."""
