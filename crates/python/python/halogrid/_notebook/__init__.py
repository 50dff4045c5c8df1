"""Images, animations and the `%%halo` magic, for Jupyter."""
