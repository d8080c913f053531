"""From model.yml, config groups and overrides to one validated Plan."""
