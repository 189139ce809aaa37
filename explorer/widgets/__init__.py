"""The explorer in a notebook. Python answers requests with views; the scripts in js/ draw them."""
