"""From trials to a model: choose, refit, score the test rows and publish."""
