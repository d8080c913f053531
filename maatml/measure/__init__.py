"""From a model's answers to Outcomes, and from Outcomes to a Report."""
