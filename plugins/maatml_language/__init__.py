"""The language-model families."""
