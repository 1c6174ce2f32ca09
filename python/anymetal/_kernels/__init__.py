"""The front end of `@am.kernel`. docs/internals/tile.md describes how it works."""
