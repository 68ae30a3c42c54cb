"""The `probot` command."""

from probot_lib.cli.app import main

__all__ = ["main"]
