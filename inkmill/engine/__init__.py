"""The one training loop. It knows neither Ray nor MLflow."""
