"""The bodies that routes give, as models. Handlers return plain dicts, and tests hold those to the models."""
