"""The `lit-bwe` command."""
