"""maatml tells an ML team whether a model may ship. `maatml.steps` has one function per command."""

__version__ = "1.0.0.dev0"
